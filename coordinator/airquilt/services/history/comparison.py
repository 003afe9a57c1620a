"""Before against after a date at chosen sites, with the rest of the network as the control."""

from typing import Literal

import numpy as np
from msgspec import Struct
from msgspec.structs import asdict

from airquilt.analysis.faults.traits import traits_of
from airquilt.analysis.history.averages import network_mean
from airquilt.analysis.history.before_after import Change, before_after
from airquilt.analysis.history.cycles import daily_means
from airquilt.analysis.history.local_time import LocalHours
from airquilt.core.periods import Period
from airquilt.core.times import DAY_MS, local
from airquilt.formats.values import plain
from airquilt.services.history.answers import Say
from airquilt.services.history.loading import About, chosen_columns, load_period
from airquilt.services.history.requests import ComparisonRequest
from airquilt.services.typed_times import time_ms
from airquilt.store import Store, hours
from airquilt_agent.protocol.errors import InputError

USUAL_SIDE_MS = 90 * DAY_MS

FIGURES = ("before", "after", "expected", "control_before", "control_after", "effect", "low", "high")

Outcome = Literal["fell", "rose", "no clear change"]


class ComparedDay(Struct):
    date: str
    measured: float | None
    expected: float | None


class Comparison(About):
    """`expected` is what `after` would have been, had the sites followed the controls.

    `effect` is the difference, with a 90% interval. `too_short` names the chosen sites that could not take part.
    """

    date_ms: int
    sites: list[str]
    too_short: list[str]
    controls: int
    before: float | None
    after: float | None
    expected: float | None
    control_before: float | None
    control_after: float | None
    effect: float | None
    low: float | None
    high: float | None
    effect_share: float | None
    outcome: Outcome
    sentence: str
    days: list[ComparedDay]


def compare_periods(store: Store, asked: ComparisonRequest, say: Say) -> Comparison:
    """By default, the period is the 90 days on either side of the date."""
    date_ms = time_ms(store, asked.date, 0)
    period = asked.period(store) or Period(date_ms - USUAL_SIDE_MS, date_ms + USUAL_SIDE_MS)
    if not asked.sites:
        raise InputError("name the sites where the change was made; the others are the control")
    loaded = load_period(store, period, asked.quantity, say)
    about, hourly, cube = loaded.about, loaded.hourly, loaded.hourly.in_use
    if not about.start_ms < date_ms < about.end_ms:
        ends = (local(ms, about.timezone) for ms in loaded.period)
        raise InputError(
            "the date must lie within the period's readings, which run from {} to {}".format(*ends)
        )
    # A site whose node was swapped is still one place.
    names = np.array([deployment.site.name for deployment in hourly.deployments])
    places, firsts = np.unique(names, return_index=True)
    series = cube.series(about.quantity)
    series = np.stack([network_mean(series[:, names == name], about.quantity) for name in places], axis=1)
    days, daily = daily_means(series, LocalHours.of(cube.times, about.timezone), about.quantity)
    day_of_change = LocalHours.of(np.array([date_ms], "datetime64[ms]"), about.timezone).day[0]
    treated = np.isin(places, names[chosen_columns(store, hourly, asked.sites)])
    sites = hours.as_sites([hourly.deployments[column].site for column in firsts])
    change = before_after(daily, sites, treated, days.astype(np.int64) >= day_of_change, about.quantity)
    in_proportion = traits_of(about.quantity).skewed and change.expected > 0
    share = change.effect / change.expected if in_proportion else np.nan
    outcome: Outcome = "fell" if change.high < 0 else "rose" if change.low > 0 else "no clear change"
    fields = asdict(about)
    fields.update((name, plain(getattr(change, name), 4)) for name in FIGURES)
    return Comparison(
        **fields,
        date_ms=date_ms,
        sites=places[change.treated].tolist(),
        too_short=np.setdiff1d(places[treated], places[change.treated]).tolist(),
        controls=len(change.controls),
        effect_share=plain(share, 3),
        outcome=outcome,
        sentence=_sentence(change, outcome, share, about),
        days=[
            ComparedDay(str(day), plain(measured, 4), plain(expected, 4))
            for day, measured, expected in zip(days, change.treated_days, change.expected_days, strict=True)
        ],
    )


def _sentence(change: Change, outcome: Outcome, share: float, about: About) -> str:
    size = f"{change.effect:+.1f} {about.unit}{f' ({share:+.0%})' if np.isfinite(share) else ''}"
    verdict = "shows no clear change" if outcome == "no clear change" else outcome
    return (
        f"Compared with {len(change.controls)} other sites, {about.quantity} {verdict}: {size}, "
        f"and nine times in ten between {change.low:+.1f} and {change.high:+.1f}."
    )
