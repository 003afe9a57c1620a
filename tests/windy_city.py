"""A made-up city whose air only a north wind clears, with a forecast of that wind."""

import numpy as np
from scipy.signal import lfilter

from airquilt import Cube, Sites

LEADS = np.arange(1, 51)


def windy_city(days, *, last="2026-03-01T11", calm_hours=0):
    """The wind drops for the `calm_hours` that follow the cube."""
    chance, hours = np.random.default_rng(0), 24 * days
    north = lfilter([0.8], [1, -0.96], chance.normal(size=hours + len(LEADS)))
    north[hours : hours + calm_hours] = 3
    level = lfilter([0.15], [1, -0.85], 4 + 40 / (1 + np.exp(-north)))[:hours]
    values = level[:, None, None] * np.linspace(0.8, 1.2, 5) * chance.lognormal(0, 0.05, (hours, 1, 5))
    sites = Sites(list("abcde"), 50 + np.arange(5) / 100, 20 + np.arange(5) % 2 / 100)
    cube = Cube(np.datetime64(last, "h") - np.arange(hours)[::-1], ["pm25"], sites, values)
    return cube, {
        "wind_north": north[np.arange(hours)[:, None] + LEADS] + chance.normal(0, 0.3, (hours, len(LEADS)))
    }
