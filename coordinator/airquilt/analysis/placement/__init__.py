"""Where the next sensors go, and which ones would do more elsewhere."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from airquilt.analysis.geometry import distances_km
from airquilt.analysis.model import Cube, Floats, Sites
from airquilt_agent.protocol.errors import InputError

METHODS = ("gem-kriging",)


class Pick(NamedTuple):
    """A candidate to use. `gain` is the share of today's RMS error that it removes, after earlier picks."""

    site: str
    lat: float
    lon: float
    gain: float
    reason: str


class Move(NamedTuple):
    """A station to move to the candidate `to_site`, which is at `lat`, `lon`. `gain` is net of the loss."""

    site: str
    to_site: str
    lat: float
    lon: float
    gain: float
    reason: str


class _Field:
    def __init__(self, cube: Cube, candidates: Sites, targets: Sites, weights: Floats) -> None:
        self.stations = cube.sites.select(cube.sites.located & ~cube.sites.indoor)
        step = slice(None, None, 1 + len(targets) // 1000)
        self.targets, self.weights, self.candidates = targets.select(step), weights[step], candidates
        self.range_km = max(np.median(distances_km(self.targets, self.targets)), 1.0)
        places = [self.stations, candidates, self.targets]
        lat, lon = np.hstack([s.lat for s in places]), np.hstack([s.lon for s in places])
        self.all = Sites([str(i) for i in range(len(lat))], lat, lon)
        self.first = len(self.stations)

    def errors(self, used: list[int]) -> tuple[float, Floats]:
        """The RMS error with the rows `used` of all places, and after adding each candidate."""

        def kernel(a: Sites, b: Sites) -> Floats:
            return np.exp(-distances_km(a, b) / self.range_km) + 1

        known = self.all.select(np.array(used, dtype=int))
        inverse = np.linalg.inv(kernel(known, known) + 0.15 * np.eye(len(known)))
        to_targets, to_candidates = kernel(known, self.targets), kernel(known, self.candidates)
        solved = inverse @ to_candidates
        cross = kernel(self.targets, self.candidates) - to_targets.T @ solved
        total = self.weights @ (2.1 - (to_targets * (inverse @ to_targets)).sum(0))
        return np.sqrt(total), np.sqrt(
            total - self.weights @ cross**2 / (2.15 - (to_candidates * solved).sum(0))
        )


def place(
    cube: Cube,
    quantities: str | Sequence[str],
    candidates: Sites,
    k: int,
    *,
    targets: Sites | None = None,
    method: str = "gem-kriging",
    weights: ArrayLike | None = None,
    required: Collection[str] = (),
    forbidden: Collection[str] = (),
    spacing_m: float = 0,
    previous: Sequence[str] = (),
) -> list[Pick]:
    """The `k` candidates that most cut the map's error over `targets`, best first."""
    if method not in METHODS:
        raise InputError(f"there is no placement method '{method}'; choose from {', '.join(METHODS)}")
    targets = candidates if targets is None else targets
    field = _Field(
        cube, candidates, targets, np.ones(len(targets)) if weights is None else np.asarray(weights, float)
    )
    free = ~np.isin(candidates.ids, list(forbidden))
    if k > free.sum():
        raise InputError(f"{k} picks need {k} candidates, and there are {free.sum()}; ask for fewer")
    free &= (1000 * distances_km(field.stations, candidates) >= spacing_m).all(axis=0)
    used, picks = list(range(field.first)), []
    today = field.errors(used)[0]
    for must in [*required, *[""] * (k - len(required))]:
        now, after = field.errors(used)
        if not must and not free.any():
            break
        merit = (now - after) * (1 + 0.2 * np.isin(candidates.ids, list(previous)))
        best = candidates.ids.index(must) if must else int(np.where(free, merit, -1).argmax())
        gain = float((now - after[best]) / today)
        position = float(candidates.lat[best]), float(candidates.lon[best])
        picks.append(Pick(candidates.ids[best], *position, gain, f"Cuts the map's error by {gain:.1%}."))
        used.append(field.first + best)
        free &= 1000 * distances_km(candidates.select([best]), candidates)[0] >= max(spacing_m, 1e-6)
    return picks


def relocations(
    cube: Cube,
    quantities: str | Sequence[str],
    candidates: Sites,
    n: int,
    *,
    targets: Sites | None = None,
    method: str = "gem-kriging",
    weights: ArrayLike | None = None,
    required: Collection[str] = (),
    forbidden: Collection[str] = (),
    spacing_m: float = 0,
    picks: Sequence[str] = (),
    previous: Mapping[str, str] | None = None,
) -> list[Move]:
    """Up to `n` moves of stations that stand within 100 m of another.

    `picks` are the ids of candidates already advised for new sensors. `previous` is last cycle's moves,
    as {site: to_site}.
    """
    sites = cube.sites.select(cube.sites.located & ~cube.sites.indoor)
    twin = np.tril(distances_km(sites, sites) < 0.1, -1).any(axis=1) & ~sites.reference
    spare = sites.select(twin).ids[:n]
    taken = list(dict.fromkeys([*required, *picks]))
    k = min(len(taken) + len(spare), len(candidates) - len(forbidden))
    found = place(
        cube,
        quantities,
        candidates,
        k,
        targets=targets,
        method=method,
        weights=weights,
        required=taken,
        forbidden=forbidden,
        spacing_m=spacing_m,
        previous=list((previous or {}).values()),
    )
    return [Move(site, *pick) for site, pick in zip(spare, found[len(taken) :], strict=False)]
