"""Hours in which the whole network's air was far worse than usual.

T² and Q judge pollutants on a logarithmic scale, within their own cluster. Smog keeps the usual relations
between sites and lies in the cluster of polluted hours, so it passes both. This chart sees it.
"""

import numpy as np

from airquilt.analysis.faults.traits import traits_of
from airquilt.analysis.gaps import median
from airquilt.analysis.history.episodes import BRIDGE_HOURS, runs_of
from airquilt.analysis.model import HOUR, Cube, Floats
from airquilt.analysis.outliers.summaries import Event, main_shares
from airquilt_agent.protocol.quantities import POLLUTANTS

LEVEL = "level"
FAR_OUT = 3.0  # Tukey's outer fence, in interquartile ranges above the upper quartile.


def typical_site(cube: Cube) -> Floats:
    """The median of the outdoor sites, or of all if none is outdoors, as (time, quantity)."""
    sites = ~cube.sites.indoor | cube.sites.indoor.all()
    rows = range(len(cube.quantities))
    return np.stack(
        [median(cube.values[:, row, sites].astype(np.float32), 1) for row in rows], 1, dtype=float
    )


def level_ratios(typical: Floats, quantities: list[str]) -> Floats:
    """Each pollutant of the `typical` site as a multiple of its fence, as (time, quantity); 0 for all else."""
    ratios = np.zeros(typical.shape)
    for row, quantity in enumerate(quantities):
        if quantity in POLLUTANTS and np.isfinite(typical[:, row]).any():
            lower, upper = np.nanquantile(typical[:, row], [0.25, 0.75])
            fence = max(upper, 0) + FAR_OUT * max(upper - lower, traits_of(quantity).slight)
            ratios[:, row] = np.nan_to_num(typical[:, row] / fence)
    return ratios


def level_events(cube: Cube, ratios: Floats) -> list[Event]:
    """Oldest first. Its sites are those with the most of its main pollutant."""
    events, worst = [], ratios.max(axis=1)
    for hours in runs_of(np.flatnonzero(worst > 1), BRIDGE_HOURS):
        excess = np.maximum(ratios[hours] - 1, 0).sum(axis=0)
        doses = np.nansum(cube.values[hours, excess.argmax()].clip(0), axis=0)
        events.append(
            Event(
                start=cube.times[hours[0]],
                end=cube.times[hours[-1]] + HOUR,
                peak=cube.times[hours[worst[hours].argmax()]],
                hours=len(hours),
                statistic=LEVEL,
                severity=float(worst[hours].sum()),
                peak_ratio=float(worst[hours].max()),
                sites=main_shares(cube.sites.ids, doses),
                quantities=main_shares(cube.quantities, excess),
            )
        )
    return events
