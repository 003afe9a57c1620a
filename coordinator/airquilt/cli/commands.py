"""The `airquilt` group, and the options that its commands share.

A command's signature says which of those it takes. One with the parameters `store` and `style` has
--data and --format. An option or argument of its own takes the place of a shared one.
"""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from inspect import signature
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from airquilt.cli.stores import Callback, data_option, with_store
from airquilt.core.periods import FIRST_YEAR, LAST_YEAR
from airquilt_agent.protocol.console import PlainErrors
from airquilt_agent.protocol.version import __version__

Decorator = Callable[[Callback], Callback]

existing_file = click.Path(exists=True, dir_okay=False, path_type=Path)


def together(*options: Decorator) -> Decorator:
    return lambda command: reduce(lambda inner, option: option(inner), reversed(options), command)


def format_option(*styles: str) -> Decorator:
    """The first is the default."""
    return click.option("--format", "style", type=click.Choice(styles), default=styles[0])


def _quantities(_context: click.Context, _option: click.Parameter, given: Sequence[str]) -> tuple[str, ...]:
    """The option may be repeated, or list several with commas, in any usual spelling."""
    from airquilt.services.requests import quantity_name

    names = (name.strip() for text in given for name in text.split(","))
    return tuple(dict.fromkeys(quantity_name(name) for name in names if name))


def _one_quantity(context: click.Context, option: click.Parameter, given: Sequence[str]) -> str | None:
    if len(names := _quantities(context, option, given)) > 1:
        raise click.UsageError("this takes one quantity at a time")
    return next(iter(names), None)


period_options = together(
    click.option("--year", type=click.IntRange(FIRST_YEAR, LAST_YEAR), metavar="Y", help="A calendar year."),
    click.option("--from", "start", metavar="TIME", help="Such as 2026-03-01, in the network's zone."),
    click.option("--to", "end", metavar="TIME", help="Up to this time, but not including it."),
)
_names_option = partial(click.option, multiple=True, metavar="NAME", help="Default: all.")
quantities_option = partial(_names_option, "--quantity", "quantities", callback=_quantities)
sites_option = partial(_names_option, "--site", "--station", "sites")
quantity_option = _names_option("--quantity", callback=_one_quantity, help="Default: the first pollutant.")

SHARED: dict[str, Decorator] = {
    "data": data_option,
    "store": with_store,
    "quantities": quantities_option(),
    "sites": sites_option(),
    "style": format_option("table", "csv", "json"),
    "yes": click.option("--yes", "-y", is_flag=True, help="Go ahead without asking."),
}


class Command(click.Command):
    def __init__(self, *, callback: Callback, params: list[click.Parameter], **others: Any) -> None:
        wanted = signature(callback).parameters.keys() - {own.name for own in params}
        callback = together(*(SHARED[name] for name in SHARED if name in wanted))(callback)
        shared = click.command()(callback).params
        super().__init__(callback=_unless_subcommand(callback), params=[*params, *shared], **others)


class Group(Command, PlainErrors):
    command_class, group_class = Command, type


def _unless_subcommand(callback: Callback) -> Callback:
    """A group does its own work only where no subcommand follows."""

    def run(**options: Any) -> None:
        context = click.get_current_context()
        if not (subcommand := context.invoked_subcommand):
            callback(**options)
            return
        for option in context.command.params:  # The subcommand would miss it, and work on the wrong --data.
            if context.get_parameter_source(option.name or "") is ParameterSource.COMMANDLINE:
                raise click.UsageError(f"put options such as {option.opts[0]} after `{subcommand}`")

    return run


@click.group(cls=Group)
@click.version_option(__version__)
def airquilt() -> None:
    """Run a network of air sensors. Try `airquilt demo` first."""
