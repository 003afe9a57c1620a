"""Sensors that no longer rise and fall with their neighbours."""

import numpy as np

from airquilt.analysis.faults.findings import CERTAIN, Finding, Kind
from airquilt.analysis.faults.levels import comparable
from airquilt.analysis.faults.parameters import FOLLOWING, LEVELS
from airquilt.analysis.faults.series import Singles, blanked, change, filled, moving_sum, present, sustained
from airquilt.analysis.faults.window import Window
from airquilt_agent.protocol.quantities import PARTICLES


def detached(window: Window, values: Singles, consensus: Singles) -> Finding:
    """From the correlation, over some days, of each series' changes with those of its neighbours' median."""
    levels = comparable(window, values), comparable(window, consensus)
    own, theirs = (change(each, FOLLOWING.swing_hours) for each in levels)
    both = present(own + theirs)
    own, theirs = filled(own) * both, filled(theirs) * both
    count, own_square, their_square, product, missed = (
        moving_sum(terms, FOLLOWING.hours, live=window.live)
        for terms in (
            both,
            own * own,
            theirs * theirs,
            own * theirs,
            both * (levels[1] - levels[0] > FOLLOWING.missed_gap),
        )
    )
    spread = np.sqrt(np.maximum(own_square, 1e-3)) * np.sqrt(np.maximum(their_square, 1e-3))
    correlation = blanked(product / spread, count < 0.7 * FOLLOWING.hours)

    telling = (window.mean_around(correlation) > FOLLOWING.neighbours) & np.isfinite(window.trait("apart"))
    telling &= (missed > FOLLOWING.missed_share * count) | ~window.has_local_sources[:, None]
    telling &= (
        window.corroborating.astype(np.float32) @ ((correlation < FOLLOWING.own_air) | (missed > count / 2))
        == 0
    )
    # A remote place has weather and traffic of its own, but shares the region's particles.
    remote = np.where(window.rows(*PARTICLES)[:, None], FOLLOWING.remote_detached, -1)
    limit = np.where(window.spacing_km < LEVELS.dense_km, FOLLOWING.detached, remote).astype(np.float32)
    odds = sustained(
        np.where(telling, limit - correlation, -FOLLOWING.recovery), FOLLOWING.cost, live=window.live
    )
    return Finding(np.where((odds > 0) & ~np.isnan(values), odds, -CERTAIN), Kind.DETACHED)
