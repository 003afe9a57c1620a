"""Writes a table to a file or to standard output, in any format."""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from airquilt.cli.commands import Decorator, together
from airquilt.cli.terminal import say
from airquilt.formats import binary
from airquilt.formats.export import WRITERS, Table

SUFFIXES = {name: name for name in WRITERS} | {each.suffix: name for name, each in binary.FORMATS.items()}


def output_options(*also: str) -> Decorator:
    """--format and --output, which the command receives as `style` and `output`, to pass to `chosen_style`."""
    style = click.option(
        "--format",
        "style",
        type=click.Choice([*also, *WRITERS, *binary.FORMATS]),
        help=f"Default: by the ending of --output, or else {(*also, 'csv')[0]}.",
    )
    file = click.Path(dir_okay=False, path_type=Path)
    output = click.option("--output", "-o", type=file, metavar="FILE", help="Write to this file.")
    return together(style, output)


def chosen_style(style: str | None, output: Path | None, usual: str) -> str:
    """Mistakes are refused here, before any work is done."""
    if output and not output.parent.is_dir():
        raise click.UsageError(f"there is no folder {output.parent} for --output")
    if output and style in (None, "table"):
        style = SUFFIXES.get(output.suffix[1:].lower().replace("tiff", "tif"))
        if style is None:
            raise click.UsageError(f"give --format, or end --output with one of .{', .'.join(SUFFIXES)}")
    if style in binary.FORMATS and not output and sys.stdout.isatty():
        raise click.UsageError(f"{style} cannot be shown in a terminal; add --output FILE")
    return style or usual


def write_table(table: Table, style: str, output: Path | None, zone: str) -> None:
    """A file is replaced only once its successor is whole."""
    if table.attribution:
        say(f"If you pass this on, credit: {table.attribution}")
    if style in WRITERS and not output:
        sys.stdout.writelines(WRITERS[style](table))
        return
    with TemporaryDirectory(prefix=".airquilt-", dir=output and output.parent) as folder:
        path = Path(folder, "table")
        if style in WRITERS:
            with path.open("w", encoding="utf-8", newline="") as text:
                text.writelines(WRITERS[style](table))
        else:
            binary.write(table, style, path, zone)
        if output:
            path.replace(output)
        else:
            with path.open("rb") as content:
                shutil.copyfileobj(content, sys.stdout.buffer)
