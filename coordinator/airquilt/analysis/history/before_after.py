"""What changed at some sites after a date, beyond what changed in the rest of the network.

This is a difference in differences on daily means. Weather moves all sites together, so the controls remove
it. Sensors also drift and districts have seasons of their own, which more days do not average out. So the
interval comes from placebos: the same estimate for groups of controls, where nothing was done.

The effect is after − before·(controls after / controls before), or the same in differences. Each of up to 200
placebos costs O(days·sites). Source: Abadie, Diamond and Hainmueller, JASA 2010, for inference by placebos.
"""

from typing import NamedTuple

import numpy as np
import scipy

from airquilt.analysis.faults.traits import traits_of
from airquilt.analysis.gaps import ratio
from airquilt.analysis.geometry import distances_km
from airquilt.analysis.history.cycles import SPELL_DAYS
from airquilt.analysis.model import Bools, Floats, Ints, NotEnoughData, Sites

FEWEST_DAYS = 7  # On each side, so that every weekday takes part.
FEWEST_CONTROLS = 3
MOST_PLACEBOS = 200
SWEEPS = 20


class Change(NamedTuple):
    """Means are of the days that both groups have. `effect`, `low` and `high` are in the quantity's unit."""

    before: float
    after: float
    expected: float  # What `after` would have been, had the sites followed the controls.
    control_before: float
    control_after: float
    effect: float
    low: float
    high: float
    treated: Ints  # The columns that took part.
    controls: Ints
    treated_days: Floats  # (day,)
    expected_days: Floats


def before_after(daily: Floats, sites: Sites, treated: Bools, after: Bools, quantity: str) -> Change:
    """`daily` is (day, site), `treated` (site,) and `after` (day,). The interval is a 90% one.

    A pollutant is taken to follow the controls in proportion, and anything else by the same amount.
    """
    enough = np.all([np.isfinite(daily[side]).sum(axis=0) >= FEWEST_DAYS for side in (~after, after)], axis=0)
    chosen, controls = np.flatnonzero(enough & treated), np.flatnonzero(enough & ~treated & ~sites.indoor)
    needs = f"{FEWEST_DAYS} whole days of {quantity} on each side of the date"
    if not len(chosen):
        raise NotEnoughData(f"waiting for {needs}, at one of the chosen sites at least")
    if len(controls) < FEWEST_CONTROLS:
        raise NotEnoughData(
            f"waiting for {FEWEST_CONTROLS} other outdoor sites with {needs}, to tell the change from the weather"
        )
    study = _Study(daily, after, traits_of(quantity).skewed)
    own, rest = study.paired(chosen, controls)
    if min(np.isfinite(own[side]).sum() for side in (~after, after)) < FEWEST_DAYS:
        raise NotEnoughData(f"waiting for {needs} that the chosen sites share with the others")
    expected_days = study.expected(own, rest)
    before, now, expected, control_before, control_after = (
        float(np.nanmean(days[side]))
        for days, side in ((own, ~after), (own, after), (expected_days, after), (rest, ~after), (rest, after))
    )
    scale = abs(expected) if study.in_proportion else 1.0
    margin = max(
        scale * _placebo_margin(study, sites, controls, len(chosen)),
        _daily_margin(own - expected_days, after),
    )
    effect = now - expected
    return Change(
        before=before,
        after=now,
        expected=expected,
        control_before=control_before,
        control_after=control_after,
        effect=effect,
        low=effect - margin,
        high=effect + margin,
        treated=chosen.astype(np.int64),
        controls=controls.astype(np.int64),
        treated_days=own,
        expected_days=expected_days,
    )


class _Study(NamedTuple):
    daily: Floats
    after: Bools
    in_proportion: bool

    def paired(self, treated: Ints, controls: Ints) -> tuple[Floats, Floats]:
        """Each group's daily level, on the days that both have."""
        own, rest = self._level(treated), self._level(controls)
        gaps = np.isnan(own + rest)
        return np.where(gaps, np.nan, own), np.where(gaps, np.nan, rest)

    def _level(self, group: Ints) -> Floats:
        """A group's mean as if all its sites had reported each day, so that a gap is not taken for a change."""
        values, present = np.nan_to_num(self.daily[:, group]), np.isfinite(self.daily[:, group]).astype(float)
        by_day, by_site = values.sum(axis=1), values.sum(axis=0)
        own = np.full(len(group), float(self.in_proportion))
        for _ in range(SWEEPS):
            if self.in_proportion:
                level = np.nan_to_num(ratio(by_day, present @ own))
                own = np.nan_to_num(ratio(by_site, level @ present), nan=1.0)
            else:
                level = np.nan_to_num(ratio(by_day - present @ own, present.sum(axis=1)))
                own = (by_site - level @ present) / present.sum(axis=0)
        level = level * own.mean() if self.in_proportion else level + own.mean()
        return np.where(present.any(axis=1), level, np.nan)

    def expected(self, own: Floats, rest: Floats) -> Floats:
        """Each day's level of a group, had it kept its earlier relation to the controls."""
        before = np.isfinite(own) & ~self.after
        if self.in_proportion:
            return np.asarray(rest * ratio(own[before].sum(), rest[before].sum()))
        return np.asarray(rest + ratio((own - rest)[before].sum(), before.sum()))

    def effect(self, treated: Ints, controls: Ints) -> float:
        """As a share of what was expected, or as an amount."""
        own, rest = self.paired(treated, controls)
        later, expected = np.isfinite(own) & self.after, self.expected(own, rest)
        return float(
            ratio((own - expected)[later].sum(), expected[later].sum() if self.in_proportion else later.sum())
        )


def _placebo_margin(study: _Study, sites: Sites, controls: Ints, size: int) -> float:
    """Each placebo is a control with its nearest others, since the sites of a street or a district move together."""
    size = min(size, max(len(controls) // 4, 1))
    centres = controls[:: 1 + len(controls) // MOST_PLACEBOS]
    apart_km = distances_km(sites.select(centres), sites.select(controls))
    apart_km[centres[:, None] == controls] = -1
    groups = controls[np.argsort(apart_km, axis=1, kind="stable")[:, :size]]
    effects = np.array([study.effect(group, np.setdiff1d(controls, group)) for group in groups])
    effects = effects[np.isfinite(effects)]
    freedom = max(len(effects) / size - 1, 1)
    return float(
        scipy.special.stdtrit(freedom, 0.95) * np.sqrt(np.square(effects).sum() / max(len(effects), 1))
    )


def _daily_margin(departures: Floats, after: Bools) -> float:
    """What the chosen sites' own scatter allows, in case they are more erratic than the controls."""
    variance, freedom = 0.0, 0
    for side in (~after, after):
        known = departures[side & np.isfinite(departures)]
        spells = np.array([part.mean() for part in np.array_split(known, max(len(known) // SPELL_DAYS, 2))])
        variance, freedom = variance + spells.var(ddof=1) / len(spells), freedom + len(spells) - 1
    return float(scipy.special.stdtrit(freedom, 0.95) * np.sqrt(variance))
