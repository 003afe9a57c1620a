"""Sensors that no longer rise and fall with their neighbours."""

import numpy as np

from airquilt.analysis.faults.findings import CERTAIN, Finding, Kind
from airquilt.analysis.faults.levels import DENSE_KM, comparable
from airquilt.analysis.faults.series import Singles, blanked, change, filled, moving_sum, present, sustained
from airquilt.analysis.faults.window import Window
from airquilt_agent.protocol.quantities import PARTICLES

SWING_HOURS = 8  # Changes over this long are compared, so that a step in the level counts for little.
HOURS = 120
FOLLOWING = 0.75  # The correlation that the neighbours must have with their own neighbours.
DETACHED, REMOTE_DETACHED = 0.3, 0.1
OWN_AIR = 0.6  # A second pollutant that follows less than this, or is mostly lower, shows that the place is the cause.
# A local source only adds. So the sensor must also miss the neighbours' pollution, by this gap in this share of hours.
MISSED_GAP, MISSED_SHARE = 0.3, 0.15
COST, RECOVERY = 4.0, 0.05


def detached(window: Window, values: Singles, consensus: Singles) -> Finding:
    """From the correlation, over some days, of each channel's changes with those of its neighbours' median."""
    levels = comparable(window, values), comparable(window, consensus)
    own, theirs = (change(each, SWING_HOURS) for each in levels)
    both = present(own + theirs)
    own, theirs = filled(own) * both, filled(theirs) * both
    count, own_square, their_square, product, missed = (
        moving_sum(terms, HOURS, live=window.live)
        for terms in (
            both,
            own * own,
            theirs * theirs,
            own * theirs,
            both * (levels[1] - levels[0] > MISSED_GAP),
        )
    )
    spread = np.sqrt(np.maximum(own_square, 1e-3)) * np.sqrt(np.maximum(their_square, 1e-3))
    correlation = blanked(product / spread, count < 0.7 * HOURS)

    telling = (window.mean_around(correlation) > FOLLOWING) & np.isfinite(window.trait("apart"))
    telling &= (missed > MISSED_SHARE * count) | ~window.has_local_sources[:, None]
    telling &= window.corroborating.astype(np.float32) @ ((correlation < OWN_AIR) | (missed > count / 2)) == 0
    # A remote place has weather and traffic of its own, but shares the region's particles.
    remote = np.where(window.rows(*PARTICLES)[:, None], REMOTE_DETACHED, -1)
    limit = np.where(window.spacing_km < DENSE_KM, DETACHED, remote).astype(np.float32)
    odds = sustained(np.where(telling, limit - correlation, -RECOVERY), COST, live=window.live)
    return Finding(np.where((odds > 0) & ~np.isnan(values), odds, -CERTAIN), Kind.DETACHED)
