"""Commands that take files in and give them out."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import click

from airquilt.cli.analysis import on_all_cores
from airquilt.cli.commands import airquilt, existing_file, period_options, quantities_option, sites_option
from airquilt.cli.output import chosen_style, output_options, write_table
from airquilt.cli.stores import given_database, holds_store, opened
from airquilt.cli.terminal import at_terminal, confirm, say, show_rows
from airquilt.formats.export import WRITERS

if TYPE_CHECKING:
    from airquilt.intake.files import ImportReport
    from airquilt.store import Store

STEPS = 1000


def _pairs(_: click.Context, option: click.Parameter, texts: tuple[str, ...]) -> dict[str, str]:
    if wrong := next((text for text in texts if "=" not in text), None):
        example = "co=ppm" if option.name == "units" else "'SDS_P1=pm10'"
        raise click.UsageError(f"{option.opts[0]} {wrong} must name what it is about, as in {example}")
    return {name.strip(): said for name, _, said in (text.rpartition("=") for text in texts)}


_pairs_option = partial(click.option, multiple=True, callback=_pairs)


@airquilt.command("import")
@click.argument("files", nargs=-1, type=existing_file)
@click.option("--stations", type=existing_file, help="A file of the stations' positions and features.")
@click.option("--station", metavar="NAME", help="A name for the file's one station.")
@click.option("--timezone", metavar="TZ", help="The zone of times that state none, such as Europe/Warsaw.")
@_pairs_option("--unit", "units", metavar="GAS=UNIT", help="A unit that the file leaves out: co=ppm.")
@_pairs_option(
    "--column",
    "columns",
    metavar="HEADING=ROLE",
    help="What a column holds: a quantity such as pm10, or time, station, quality, ignore and so on.",
)
@click.option(
    "--quantity", metavar="NAME", help="What the numbers are, if each column is a station or an hour."
)
@click.option(
    "--period", "period_s", type=float, metavar="S", help="What a reading covers. Default: their spacing."
)
@click.option("--dates", type=click.Choice(["dmy", "mdy", "ymd"]), help="The order of day, month and year.")
@click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark.")
@click.option("--stamps", type=click.Choice(["start", "end"]), help="Which end of its period a time marks.")
@click.option("--invalid", multiple=True, metavar="MARK", help="A quality mark that means invalid.")
@click.option(
    "--short-rows", type=click.Choice(["keep", "skip"]), help="What to do with rows that lack cells."
)
@click.option("--encoding", metavar="NAME", help="Of text that is not UTF-8, such as cp1252, utf-16 or big5.")
@click.option("--layout", type=existing_file, help="A file of such choices. Options overrule it.")
@click.option(
    "--save-layout", type=click.Path(dir_okay=False, path_type=Path), help="Write the choices to a file."
)
@click.option("--revise", is_flag=True, help="Replace the values that earlier files gave for the same times.")
@click.option(
    "--preview", is_flag=True, help="Make every check and say what would be taken, but keep nothing."
)
def import_files(files: tuple[Path, ...], save_layout: Path | None, data: Path, **options: Any) -> None:
    """Store readings from files. Each goes in whole or not at all."""
    from airquilt.intake.files import import_file
    from airquilt.services.calibration.catching_up import catch_up_corrections

    if not files and not options["stations"]:
        raise click.UsageError("give a file of readings, or --stations to place those that are stored")
    if save_layout and save_layout.suffix != ".toml":
        raise click.UsageError("--save-layout needs a name that ends in .toml")
    with ExitStack() as stack:
        if options["preview"] and not (holds_store(data) or given_database()):
            data = Path(stack.enter_context(TemporaryDirectory()))
        store = stack.enter_context(opened(data, create=True))
        for file in files or [None]:
            with _ctrl_c_until_commit() as committing:
                with _progress_bar(file.name if file else "") as advance:
                    report = import_file(store, file, progress=advance, committing=committing, **options)
                _tell(report)
        if save_layout:
            save_layout.write_text(report["layout"], "utf-8")
        if not options["preview"]:
            catch_up_corrections(store, say)


@contextmanager
def _ctrl_c_until_commit() -> Iterator[Callable[[], None]]:
    """Once the function that this gives has been called, Ctrl-C waits until the work is done and reported."""
    usual, pressed = signal.getsignal(signal.SIGINT), False

    def wait(*_: object) -> None:
        nonlocal pressed
        pressed = True

    def committing() -> None:
        signal.signal(signal.SIGINT, wait)

    try:
        yield committing
    finally:
        signal.signal(signal.SIGINT, usual)
    if pressed:
        raise click.ClickException("Ctrl-C came too late to stop that")


@contextmanager
def _progress_bar(name: str) -> Iterator[Callable[[float], None]]:
    with click.progressbar(length=STEPS, label=name, file=sys.stderr, hidden=not sys.stderr.isatty()) as bar:
        yield lambda share: bar.update(round(share * STEPS) - bar.pos)


def _tell(report: "ImportReport") -> None:
    from airquilt.formats.reader import in_words

    click.echo(report["summary"])
    for taken in report["quantities"]:
        click.echo(f"{taken['values']:>14,}  {taken['quantity']} {taken['unit']}".rstrip())
    if report["largest_changes"]:
        click.echo("The largest changes:")
    for change in report["largest_changes"]:
        click.echo(
            f"  {change['time']}  {change['station']}  {change['quantity']}  {change['old']} -> {change['new']}"
        )
    for table in report["tables"][:1] if report["preview"] else ():
        say(in_words(table))
    say(*report["notes"])
    if report["number"]:
        say(f"`airquilt imports --undo {report['number']}` takes it back.")


@airquilt.command()
@click.option("--undo", "number", type=int, metavar="N", help="Remove what import N added.")
def imports(store: "Store", number: int | None, yes: bool, style: str) -> None:
    """List the imports, or undo one."""
    from airquilt.intake.files import HISTORY_COLUMNS, at_stake, import_rows, undo_import
    from airquilt.services.calibration.catching_up import catch_up_corrections

    if number is None:
        show_rows(HISTORY_COLUMNS, import_rows(store), style, empty="Nothing has been imported.")
        return
    # Scripts did this before there was a question.
    confirm(at_stake(store, number), yes=yes or not at_terminal())
    with _ctrl_c_until_commit() as committing:
        click.echo(undo_import(store, number, committing)["summary"])
    catch_up_corrections(store, say)


@airquilt.command()
@click.argument("what", type=click.Choice(["readings", "hourly", "map", "forecast", "advice", "alerts"]))
@click.option("--in-use", is_flag=True, help="Leave out the values that are faulty or excluded.")
@output_options()
@click.option(
    "--as-is", is_flag=True, help="Give flags and results as stored, without bringing them up to date."
)
@period_options
@sites_option()
@quantities_option()
def export(store: "Store", what: str, style: str | None, output: Path | None, **options: Any) -> None:
    """Write readings, hourly values or results to standard output, or to a file."""
    from airquilt.services import exports
    from airquilt.services.typed_times import network_zone
    from airquilt.store.compaction import compact_if_possible

    style = chosen_style(style, output, "csv")
    if (asked := exports.ExportRequest.model_construct(**options)).as_is:
        compact_if_possible(store)
    else:
        with on_all_cores(store) as map_tasks:
            exports.prepare(store, what, asked, say, map_tasks)
    table, reason = exports.export_or_reason(store, what, asked)
    if reason and (output or style not in WRITERS):
        raise click.ClickException(f"no file was written, since {reason}")
    write_table(table, style, output, network_zone(store))
    if reason:
        say(f"No rows match: {reason}.")


@airquilt.command()
@click.argument("file", type=existing_file)
def landuse(file: Path, data: Path) -> None:
    """Take streets and points of interest from an OpenStreetMap extract."""
    from airquilt.services.land_use import take_land_use

    with opened(data, create=True) as store, _ctrl_c_until_commit() as committing:
        click.echo(take_land_use(store, file, committing))
