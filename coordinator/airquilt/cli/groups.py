"""Commands that do something by themselves, and have subcommands too."""

import click
from click.core import ParameterSource


def defers_to_subcommand() -> bool:
    """Options before a subcommand never reach it, so it would work on the wrong --data."""
    context = click.get_current_context()
    if not (subcommand := context.invoked_subcommand):
        return False
    for option in context.command.params:
        if context.get_parameter_source(option.name or "") is ParameterSource.COMMANDLINE:
            raise click.UsageError(f"put options such as {option.opts[0]} after `{subcommand}`")
    return True
