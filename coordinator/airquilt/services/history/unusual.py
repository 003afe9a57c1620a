"""The unusual hours and the patterns of any period, in the quantities that the operator chooses."""

import numpy as np

from airquilt.analysis.model import Cube, NotEnoughData
from airquilt.quality.query import query
from airquilt.services.history.answers import Say
from airquilt.services.history.loading import examined, quantities_in
from airquilt.services.history.requests import PatternsRequest
from airquilt.services.results import Patterns
from airquilt.store import Store
from airquilt.store.settings import load_settings


def patterns_of(store: Store, asked: PatternsRequest, say: Say) -> Patterns:
    from airquilt.services.patterns import find_patterns  # The page's process never waits for tensorly.

    period = examined(store, asked.period(store), say)
    say("Looking for patterns.")
    hourly = query(store, period, None, asked.quantities or None)
    cube, held = hourly.clean, quantities_in(store, period)
    present = np.isfinite(cube.values).any(axis=(0, 2))
    names = np.compress(present, cube.quantities).tolist()
    if missing := [name for name in asked.quantities if name not in names]:
        raise NotEnoughData(f"there are no readings of {missing[0]} in that period; it has {', '.join(held)}")
    cube = Cube(cube.times, names, cube.sites, cube.values if present.all() else cube.values[:, present])
    found = find_patterns(cube, hourly.deployments, asked.method, load_settings(store).timezone)
    found.choices = held
    return found
