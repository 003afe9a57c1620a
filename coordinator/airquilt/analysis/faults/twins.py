"""Two instruments for one quantity on one node check each other. No position is used."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from airquilt.analysis.faults.joining import spells
from airquilt.analysis.faults.parameters import TWINS, WINDOWS
from airquilt.analysis.faults.traits import has_local_sources, traits_of
from airquilt.analysis.gaps import median
from airquilt.analysis.model import Bools, Floats


class Twins(NamedTuple):
    """One quantity from two channels of a site. `values` is (2, time), and NaN where another channel is in use."""

    row: int
    column: int
    channels: tuple[int, int]
    values: Floats


def have_twins(quantity: str) -> bool:
    return bool(np.isfinite(traits_of(quantity).twin_gap))


def overlapping(series: Floats, kinds: Sequence[object]) -> Iterator[tuple[int, int, Floats]]:
    """Pairs among (channel, time) series, in order of precedence, with their values as in `Twins`.

    Each hour pairs the first channel that has a value with the next such one of the same kind.
    """
    present = ~np.isnan(series)
    leading = present.argmax(axis=0)
    for first in np.flatnonzero(present.any(axis=1)).tolist():
        taken = np.zeros(series.shape[1], np.bool_)
        for second in range(first + 1, len(series)):
            both = (leading == first) & present[first] & present[second] & ~taken
            if kinds[first] == kinds[second] and both.any():
                alone = ((leading == first) & ~taken) | (leading == second)
                yield first, second, np.where(alone, series[[first, second]], np.nan)
                taken |= both


def disagree(quantity: str, values: Floats) -> Bools:
    """Where (2, ...) values are too far apart for both to be right."""
    traits, gap = traits_of(quantity), np.abs(values[0] - values[1])
    share = TWINS.apart_share if traits.skewed else 0
    return np.asarray((gap > traits.twin_gap) & (gap > share * np.abs(values[0] + values[1]) / 2))


def carried_on(failed: Sequence[Bools]) -> Bools:
    """What holds after the last examined hour, in which these two had `failed`: a lone failure goes on."""
    return np.asarray(np.array(failed) & (np.sum(failed) == 1))


def presumed_failures(quantity: str, values: Floats, known: Bools) -> Bools:
    """Where (2, time) values disagree and neither is `known` to have failed, both fail."""
    return np.asarray(known | (disagree(quantity, values) & ~known.any(axis=0)))


def combined(values: Floats, failed: Bools) -> tuple[Floats, Bools]:
    """The mean of those (2, ...) values that have not failed, and where all have. There it is the mean of all."""
    present = ~np.isnan(values)
    unusable = present.any(axis=0) & ~(present & ~failed).any(axis=0)
    used = present & (~failed | unusable)
    count = used.sum(axis=0)
    return np.where(used, values, 0).sum(axis=0) / np.where(count, count, np.nan), np.asarray(unusable)


def blend(twins: Sequence[Twins], failed: Sequence[Bools], values: Floats) -> Bools:
    """Put each pair's value into (time, quantity, site) `values`. Return where neither instrument can be used."""
    neither = np.zeros(values.shape, np.bool_)
    # Where three instruments overlap, the first pair has the last word.
    for (row, column, _, pair), out in reversed([*zip(twins, failed, strict=True)]):
        mean, unusable = combined(pair, out)
        hours = ~np.isnan(pair).any(axis=0) | unusable
        values[hours, row, column], neither[hours, row, column] = mean[hours], unusable[hours]
    return neither


def failures(
    twins: Sequence[Twins], values: Floats, quantities: Sequence[str], outdoor: Bools
) -> list[Bools]:
    """For each pair, the (2, time) values not to be used. `values` is the network's (time, quantity, site)."""
    city: dict[int, Floats] = {}
    found = []
    for row, column, _, pair in twins:
        failed, apart = np.zeros(pair.shape, np.bool_), disagree(quantities[row], pair)
        if apart.any():
            if row not in city:
                others = values[:, row, outdoor].T
                enough = np.isfinite(others).sum(axis=0) > WINDOWS.quorum + 1
                city[row] = np.where(enough, median(others), np.nan) if enough.any() else pair[0] * np.nan
            failed = _disputes(
                quantities[row], pair, apart, city[row] if outdoor[column] else pair[0] * np.nan
            )
        found.append(failed)
    return found


def _disputes(quantity: str, pair: Floats, apart: Bools, city: Floats) -> Bools:
    """A dispute is settled as a whole, so that an instrument that died in clean air cannot hide a later fire."""
    traits, failed = traits_of(quantity), np.zeros(pair.shape, np.bool_)
    # In clean air a dead instrument is near a sound one, which is no sign that it has recovered.
    alike = np.abs(pair[0] - pair[1]) <= (
        TWINS.apart_share * pair.mean(axis=0) if traits.skewed else traits.twin_gap
    )
    for disputed, _ in spells(apart[:, None], (apart | alike)[:, None]):
        first, last = np.flatnonzero(disputed)[[0, -1]]
        stop = last + 1 + int(np.r_[alike[last + 1 :], True].argmax())
        if (culprit := _culprit(quantity, pair, city, slice(first, stop), disputed[:, 0])) is None:
            failed |= disputed[:, 0] & ~_bad_by_either(quantity, pair, city, first)
        else:
            failed[culprit, first:stop] = True
    return failed & ~np.isnan(pair)


def _bad_by_either(quantity: str, pair: Floats, city: Floats, first: int) -> Bools:
    """Marks the lower instrument where even that finds the air far worse than the city's, or than it was."""
    before = pair[:, max(first - TWINS.context_hours, 0) : first].ravel()
    usual, lower = np.where(np.isnan(city), median(before) if first else np.nan, city), pair.min(axis=0)
    bad = has_local_sources(quantity) & (lower > usual) & disagree(quantity, np.array([lower, usual]))
    return np.asarray(bad & (pair == lower))


def _culprit(quantity: str, pair: Floats, city: Floats, hours: slice, disputed: Bools) -> int | None:
    """The one that alone is impossible or flat, or else far worse at following the city or its own past."""
    traits, during = traits_of(quantity), pair[:, disputed]
    repeats = (np.diff(during) == 0).sum(axis=1)
    signs = [
        ((during < traits.lowest) | (during > traits.highest)).mean(axis=1) > 0.5,
        (repeats >= max(TWINS.flat_hours - 1, TWINS.flat_share * (during.shape[1] - 1)))
        & (during.max(axis=1) < 0.99 * traits.full_scale),
        during.max(axis=1) < (traits.slight / 3 if traits.skewed else -np.inf),
    ]
    for sign in signs:
        if sign.sum() == 1:
            return int(sign.argmax())

    pair, city = (
        np.arcsinh(each / traits.slight) if traits.skewed else each / traits.twin_gap for each in (pair, city)
    )
    before = slice(max(hours.start - TWINS.context_hours, 0), hours.start)
    if np.isfinite(city[disputed]).any():
        usual_lead = np.nan_to_num(median((pair.mean(axis=0) - city)[before])) if hours.start else 0
        misfit = np.abs(pair - city - usual_lead)[:, disputed]
    else:
        with_lead_in = pair[:, max(hours.start - 1, 0) : hours.stop]
        misfit = np.abs(np.diff(with_lead_in))
    misfit = misfit[:, np.isfinite(misfit).all(axis=0)]
    if not misfit.size:
        return None
    mean = misfit.mean(axis=1)
    if mean.max() > TWINS.clearly_worse * mean.min() + 0.05:
        return int(mean.argmax())
    # A board that warms itself follows the weather as well as its twin. The operator's order decides.
    gap = (pair[0] - pair[1])[disputed]
    return 1 if not traits.skewed and gap.std() < TWINS.steady * abs(gap.mean()) else None
