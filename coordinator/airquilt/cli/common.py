"""Options and output that the commands share. Results go to standard output, and all else to standard error."""

import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from airquilt.core.confirmation import NeedsConfirmation
from airquilt.core.times import now_ms
from airquilt.formats.export import WRITERS, Table
from airquilt.services.typed_times import time_ms as time_ms
from airquilt_agent.protocol.errors import InputError

if TYPE_CHECKING:
    from airquilt.services.requests import Ask
    from airquilt.store import Store

Command = TypeVar("Command", bound=Callable[..., Any])
Result = TypeVar("Result")

DATABASE = "airquilt.database"
SHORTEST_MISSPELT = 4
PRETTY_ROWS = 300  # Rich takes about a millisecond a row.

existing_file = click.Path(exists=True, dir_okay=False, path_type=Path)
_folder_option = click.option(
    "--data",
    type=click.Path(file_okay=False, path_type=Path),
    default="airquilt-data",
    envvar="AIRQUILT_DATA",
    metavar="DIR",
    help="The coordinator's folder. Default: $AIRQUILT_DATA, or airquilt-data.",
)
_database_option = click.option(
    "--database",
    envvar="AIRQUILT_DATABASE",
    metavar="URL",
    expose_value=False,
    callback=lambda context, _, url: url and context.meta.update({DATABASE: url}),
    help="A postgresql:// URL. Default: $AIRQUILT_DATABASE, or the folder's own store.",
)
format_option = click.option(
    "--format", "style", type=click.Choice(["table", "csv", "json"]), default="table"
)
placed_format_option = click.option(
    "--format", "style", type=click.Choice(["table", "csv", "json", "geojson"]), default="table"
)
yes_option = click.option("--yes", "-y", is_flag=True, help="Go ahead without asking.")


def data_option(command: Command) -> Command:
    """--data, which the command receives, and --database, which `opened` looks up."""
    return _folder_option(_database_option(command))


def given_database() -> str | None:
    context = click.get_current_context(silent=True)
    return context.meta.get(DATABASE) if context else None


def holds_store(folder: Path) -> bool:
    from airquilt.store.sqlite import ADDRESS_NAME, DATABASE_NAME

    return any(os.access(folder / name, os.F_OK) for name in (DATABASE_NAME, ADDRESS_NAME))


def mind_a_new_store(data: Path) -> None:
    """Say that --data is about to get a new store. If it looks misspelt, ask a person, or stop a script."""
    context = click.get_current_context(silent=True)
    if not context or context.params.get("data") != data or given_database() or holds_store(data):
        return
    news = (
        f"{data} {'holds no store' if data.exists() else 'is a new folder'}, so a new network starts there."
    )
    stores = [folder.name for folder in data.parent.glob("*") if holds_store(folder)]
    meant = next((name for name in stores if _one_slip_apart(data.name, name)), None)
    if meant and not (data.exists() or at_terminal()):
        raise click.ClickException(
            f"there is no folder {data}, but there is a store in {data.parent / meant}; "
            "correct --data or, to start a new network, make the folder first"
        )
    if alike := get_close_matches(data.name, stores, 1):
        news += f" There is one in {data.parent / alike[0]} already."
        confirm(news, yes=context.params.get("yes") or not at_terminal())
    else:
        say(f"{news} If you have one elsewhere, name its folder with --data.")


def _one_slip_apart(typed: str, known: str) -> bool:
    """By one wrong, missing or extra letter, or two swapped. Numbers and lone letters differ on purpose."""
    a, b = (re.sub(r"\d+|(^|[^a-z])[a-z](?![a-z])", "", name.lower()) for name in (typed, known))
    if (
        a == b
        or max(len(a), len(b)) < SHORTEST_MISSPELT
        or re.findall(r"\d+", typed) != re.findall(r"\d+", known)
    ):
        return False
    while a[:1] == b[:1]:
        a, b = a[1:], b[1:]
    return a[1:] in (b, b[1:]) or a in (b[1:], b[1::-1] + b[2:])


@contextmanager
def opened(data: Path, *, create: bool = False) -> Iterator["Store"]:
    from airquilt.store.database import DATABASE_ERRORS, Store

    if create:
        mind_a_new_store(data)
    try:
        with Store(data, create=create, database=given_database()) as store:
            store.author = f"{_account()} (command)"
            yield store
    except InputError:
        raise
    except DATABASE_ERRORS as error:
        raise click.ClickException(f"the store in {data} failed ({error}); check its disk") from None


def _account() -> str:
    """Under sudo, the person who ran that."""
    return next(filter(None, map(os.environ.get, ("SUDO_USER", "USER", "LOGNAME"))), "operator")


def with_store(command: Callable[..., None]) -> Callable[..., None]:
    """For a command that works on an existing store, which it receives first, in place of --data."""

    @data_option
    @wraps(command)
    def with_opened(data: Path, **options: Any) -> None:
        with opened(data) as store:
            command(store, **options)

    return with_opened


def quantity_names(_context: click.Context, _option: click.Parameter, given: Sequence[str]) -> list[str]:
    """For an option that is repeated, or lists several with commas, in any usual spelling."""
    from airquilt.services.requests import quantity_name

    return [quantity_name(name.strip()) for text in given for name in text.split(",") if name.strip()]


def say(message: str) -> None:
    click.echo(message, err=True)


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


def asking(
    service: Callable[..., Result], store: "Store", request: "type[Ask]", *, yes: bool = False, **options: Any
) -> Result:
    """Run a service on the request that the given options make. Click has checked their types already."""
    given = {name: value for name, value in options.items() if value is not None}
    return confirming(
        lambda confirmed: service(
            store, request.model_construct(confirm=confirmed, **given), now_ms=now_ms()
        ),
        yes=yes,
    )


def show(
    table: Table, style: str, *, brief: Sequence[str] | None = None, empty: str = "Nothing to show."
) -> None:
    """For people, only the `brief` columns are shown."""
    if style != "table":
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


def show_rows(columns: Sequence[str], rows: Sequence[Mapping[str, Any]], style: str, **options: Any) -> None:
    show(Table.of(columns, rows), style, **options)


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
