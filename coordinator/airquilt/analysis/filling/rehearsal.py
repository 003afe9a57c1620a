"""Gaps are cut on purpose, to learn how the autoregression errs on this network's own air."""

from collections.abc import Callable, Sequence
from itertools import cycle, islice

import numpy as np

from airquilt.analysis.filling.features import describe_gaps, nearest_readings
from airquilt.analysis.filling.quantiles import QuantileNetwork
from airquilt.analysis.filling.scale import Reals, RootScale
from airquilt.analysis.model import Bools, Ints

REHEARSALS = (6, 28)  # The more there is to fill, the more of them pay.
GAPS_FOR_A_REHEARSAL = 2000
MOST_ROWS = 40_000  # From each. The hours of one cut say much the same, so a sample of them will do.
LONGEST_CUT_HOURS = 96
RANDOM_CUTS = 0.002  # The share of hours at which a cut starts that copies no real gap.
# Outages of the whole network are rare and the hardest to fill, so they are rehearsed more often.
EXTRA_OUTAGES, MOST_OUTAGE_SHARE, OUTAGE_SILENCE = 2, 0.25, 0.9


def learn(
    values: Reals, neighbourhoods: Sequence[Ints], scale: RootScale, progress: Callable[[float], None]
) -> QuantileNetwork:
    """Train on standardised (hour, station) values. It is seeded, so the same record gives the same estimates."""
    rng, gaps = np.random.default_rng(0), np.isnan(values)
    count = int(np.clip(_beginnings(gaps).sum() / GAPS_FOR_A_REHEARSAL, *REHEARSALS))
    lessons = []
    for done, number in enumerate(islice(cycle(rng.permutation(len(neighbourhoods))), count)):
        progress(done / (1.5 * count))
        part = values[:, neighbourhoods[number]]
        cut = _cuts(np.isnan(part), rng)
        asked = cut & (rng.random(cut.shape) * cut.sum() < MOST_ROWS)
        features = describe_gaps(np.where(cut, np.nan, part), asked)
        lessons.append((features, part[asked] - features[:, 0], np.nonzero(asked)[0]))
    features, errors, hours = (np.concatenate(parts) for parts in zip(*lessons, strict=True))
    del lessons
    return QuantileNetwork(features, errors, hours, scale.slope(features[:, 0]), rng)


def _beginnings(gaps: Bools) -> Bools:
    """The first days of each gap."""
    since = np.arange(len(gaps))[:, None] - nearest_readings(~gaps)[0]
    return np.asarray(gaps & (since <= LONGEST_CUT_HOURS))


def _cuts(gaps: Bools, rng: np.random.Generator) -> Bools:
    """The real gaps, moved to other hours and stations so that outages keep their shape, and some at random."""
    hours, stations = gaps.shape
    real = _beginnings(gaps)
    cut = np.roll(real, rng.integers(hours), axis=0)[:, rng.permutation(stations)]
    outages = real.mean(axis=1) > OUTAGE_SILENCE
    repeats = min(EXTRA_OUTAGES, int(MOST_OUTAGE_SHARE * hours / max(outages.sum(), 1)))
    for shift in rng.integers(hours, size=repeats):
        cut |= np.roll(outages, shift)[:, None]
    readings = np.argwhere(~gaps)
    for start, station in rng.choice(readings, int(RANDOM_CUTS * gaps.size) + 4):
        cut[start : start + int(24 ** rng.random() ** 2), station] = True
    cut &= ~gaps
    emptied = np.flatnonzero((cut | gaps).all(axis=0))
    cut[gaps[:, emptied].argmin(axis=0), emptied] = False  # Each station keeps one reading.
    return cut
