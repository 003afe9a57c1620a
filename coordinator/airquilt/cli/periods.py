"""The options that name a period, which every command that takes one shares."""

from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from airquilt.core.asked_period import FIRST_YEAR, LAST_YEAR, asked_period
from airquilt.core.periods import Period

if TYPE_CHECKING:
    from airquilt.store import Store


class AskedPeriod(NamedTuple):
    year: int | None
    start: str | None
    end: str | None

    def period(self, store: "Store") -> Period | None:
        """In the network's zone. None if no option was given."""
        from airquilt.services.typed_times import network_zone

        return asked_period(*self, network_zone(store))


def period_options(command: Callable[..., None]) -> Callable[..., None]:
    """--year, --from and --to, which the command receives as `asked`."""

    @click.option("--year", type=click.IntRange(FIRST_YEAR, LAST_YEAR), metavar="Y", help="A calendar year.")
    @click.option("--from", "start", metavar="TIME", help="Such as 2026-03-01, in the network's zone.")
    @click.option("--to", "end", metavar="TIME", help="Up to this time, but not including it.")
    @wraps(command)
    def with_period(year: int | None, start: str | None, end: str | None, **others: Any) -> None:
        command(asked=AskedPeriod(year, start, end), **others)

    return with_period
