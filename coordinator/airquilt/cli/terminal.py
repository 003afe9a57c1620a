"""What commands say, ask and show. Results go to standard output, and all else to standard error."""

import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from inspect import signature
from typing import TYPE_CHECKING, Any, TypeVar

import click

from airquilt.core.confirmation import NeedsConfirmation
from airquilt.core.rows import columns_of
from airquilt.core.times import iso, now_ms
from airquilt.formats.export import WRITERS, Table

if TYPE_CHECKING:
    from msgspec import Struct

    from airquilt.store import Store

Result = TypeVar("Result")

PRETTY_ROWS = 300  # Rich takes about a millisecond a row.
QUIET_S = 1.0  # Work that is over sooner says nothing to a log, and longer work a line this often.
TIME_COLUMNS = {"start_ms": "from", "end_ms": "to", "peak_ms": "peak"}


def say(*lines: str) -> None:
    for line in lines:
        click.echo(line, err=True)


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """At a terminal, one line that is rewritten and then goes."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.text import Text

        with Console(stderr=True).status("") as status:
            yield lambda message: status.update(Text(message))
        return
    said_s = time.monotonic()

    def now_and_then(message: str) -> None:
        nonlocal said_s
        if time.monotonic() - said_s >= QUIET_S:
            say(message)
            said_s = time.monotonic()

    yield now_and_then


def at_terminal() -> bool:
    """Whether a person could see a question, and answer it."""
    return all(stream and stream.isatty() for stream in (sys.stdin, sys.stderr))


def confirm(at_stake: str, *, yes: bool) -> None:
    """Say what is at stake, and return only if the operator agrees. A script agrees with --yes."""
    if not yes and not at_terminal():
        raise click.ClickException(f"{at_stake} Nothing was changed; to go ahead, add --yes.")
    say(at_stake)
    if not yes and not click.confirm("Go ahead?", err=True):
        raise click.ClickException("nothing was changed")


def confirming(work: Callable[..., Result], *, yes: bool) -> Result:
    """Run `work(confirmed=False)`. If it needs confirmation, ask, with no transaction open, and run it again."""
    try:
        return work(confirmed=False)
    except NeedsConfirmation as question:
        confirm(str(question), yes=yes)
    return work(confirmed=True)


def asking(service: Callable[..., Result], store: "Store", /, *, yes: bool = False, **options: Any) -> Result:
    """Run a service, and confirm what it asks about. Click has checked the types of the `options` already.

    Those that the service has a parameter for are passed as they are. The others make up its request, `asked`.
    It is also given `now_ms`, and `say` for its progress, if it takes those.
    """
    wanted = signature(service).parameters
    given = {name: value for name, value in options.items() if value is not None and name not in wanted}

    def run(confirmed: bool) -> Result:
        asked = wanted["asked"].annotation.model_construct(confirm=confirmed, **given)
        with progress() if "say" in wanted else nullcontext() as saying:
            offered = options | {"asked": asked, "now_ms": now_ms(), "say": saying}
            return service(store, **{name: offered[name] for name in offered.keys() & wanted.keys()})

    return confirming(run, yes=yes)


def show(
    table: Table,
    style: str,
    *,
    brief: Sequence[str] | None = None,
    empty: str = "Nothing to show.",
    credit: "Store | None" = None,
) -> None:
    """For people, only the `brief` columns are shown. Other styles name the feeds of the store to `credit`."""
    if style != "table":
        if credit:
            from airquilt.services.exports import credited

            table = credited(credit, table)
        sys.stdout.writelines(WRITERS[style](table))
        return
    columns = brief or table.columns
    rows = [[_for_people(row[column]) for column in columns] for row in table.rows()]
    headings = [column.replace("_", " ") for column in columns]
    if not rows:
        say(empty)
    elif sys.stdout.isatty() and len(rows) <= PRETTY_ROWS:
        _print_wrapped(headings, rows)
    else:
        widths = [max(map(len, cells)) for cells in zip(headings, *rows, strict=True)]
        sys.stdout.writelines(
            "  ".join(map(str.ljust, row, widths)).rstrip() + "\n" for row in (headings, *rows)
        )


def show_rows(
    columns: Sequence[str] | type, rows: Sequence[Mapping[str, Any]], style: str, **options: Any
) -> None:
    """`columns` are their names, or the type of the rows."""
    show(Table.of(columns_of(columns) if isinstance(columns, type) else columns, rows), style, **options)


def as_row(found: "Struct", written: Callable[[int], str] = iso) -> dict[str, Any]:
    """Its fields, with its start, end and peak as text in the columns `from`, `to` and `peak`."""
    row = {name: getattr(found, name) for name in found.__struct_fields__}
    return row | {column: written(row[name]) for name, column in TIME_COLUMNS.items() if name in row}


def _for_people(cell: Any) -> str:
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    if isinstance(cell, float):
        return f"{cell:.9g}"
    text = "" if cell is None else str(cell)
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def _print_wrapped(headings: list[str], rows: list[list[str]]) -> None:
    from rich.console import Console
    from rich.table import Column
    from rich.table import Table as RichTable
    from rich.text import Text

    table = RichTable(*(Column(heading, overflow="fold") for heading in headings), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*map(Text, row))  # As Text, so that brackets in a name are not taken for markup.
    Console().print(table)
