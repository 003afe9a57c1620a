"""A plan's candidates and targets, checked and prepared."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist

from airquilt.analysis.clusters import nearest_cluster
from airquilt.analysis.geometry import KM_PER_DEGREE, points_km
from airquilt.analysis.kriging.kernel import SMALLEST_SIZE_KM
from airquilt.analysis.model import Floats, Ints, Selection, Sites, joined
from airquilt.analysis.placement import features
from airquilt.analysis.placement.parameters import MAX_CANDIDATES, PARAMETERS
from airquilt.analysis.placement.terms import Terms
from airquilt_agent.protocol.errors import InputError

MOST_SIZES = 4.0  # Beyond this, a place weighs no less for lying further out.
GOLDEN = 0.618034  # Offsets in this ratio never fall into step with a grid's rows.


class Targets(NamedTuple):
    """Targets are the located places that the map should get right, with weights above 0.

    `district` numbers each one's district in `district_names`.
    """

    sites: Sites
    weights: Floats
    district: Ints
    district_names: Sequence[str] = ("",)

    @classmethod
    def alike(cls, sites: Sites) -> "Targets":
        return cls(sites, np.ones(len(sites)), np.zeros(len(sites), dtype=np.int64))

    def select(self, which: Selection) -> "Targets":
        return Targets(
            self.sites.select(which), self.weights[which], self.district[which], self.district_names
        )

    def drawn(self, among: Ints, most: int) -> tuple[Ints, Floats]:
        """Return at most `most` rows of `among`, spread in proportion to weight, and the weights they stand for."""
        if len(among) <= most:
            return among, self.weights[among]
        order = among[KDTree(self.sites.km[among]).indices]
        order = order[np.argsort(self.district[order], kind="stable")]
        running = self.weights[order].cumsum()
        step = running[-1] / most
        draws = (np.arange(most) + (0.5 + GOLDEN * np.arange(most)) % 1) * step
        rows, counts = np.unique(order[np.searchsorted(running, draws)], return_counts=True)
        return rows, counts * step


class Offer(NamedTuple):
    """An offer has the candidates that can be used, the cost of each, and the ids of those that must be."""

    sites: Sites
    costs: Floats
    required: list[str]


def offer_of(candidates: Sites, terms: Terms) -> Offer:
    """Keep the candidates that are outdoors, located and not forbidden, by the terms or by their own columns."""
    if len(candidates) > MAX_CANDIDATES:
        raise InputError(f"there are {len(candidates):,} candidates; thin them to {MAX_CANDIDATES:,} at most")
    required = list(dict.fromkeys([*terms.required, *features.marked(candidates, features.REQUIRED)]))
    forbidden = {*terms.forbidden, *features.marked(candidates, features.FORBIDDEN)}
    if unknown := sorted({*required, *forbidden} - set(candidates.ids)):
        raise InputError(f"'{unknown[0]}' is required or forbidden, but is no candidate; check its spelling")
    if both := sorted(forbidden.intersection(required)):
        raise InputError(f"'{both[0]}' is both required and forbidden; take it off one list")
    allowed = np.array([site not in forbidden for site in candidates.ids], dtype=bool)
    usable = allowed & candidates.on_map
    sites = candidates.select(usable)
    if unusable := sorted(set(required) - set(sites.ids)):
        raise InputError(f"'{unusable[0]}' is required, but is indoors or has no position; correct the site")
    listed = candidates.features.get(features.COST, np.full(len(candidates), np.nan))
    given = listed if terms.costs is None else terms.costs
    costs = _per_place("costs", given, candidates, "candidates")[usable]
    if terms.budget is not None and not terms.budget >= 0:
        raise InputError(f"the budget is {terms.budget}; give 0 or more")
    if terms.budget is not None and np.isnan(costs).any():
        raise InputError(
            f"there is a budget, but '{sites.ids[int(np.isnan(costs).argmax())]}' has no cost; "
            "give the candidates a 'cost' column, or give a site's usual cost"
        )
    return Offer(sites, costs, required)


def targets_of(stations: Sites, candidates: Sites, terms: Terms, picks: int) -> Targets:
    """Return the targets, weighed for the goal. An unknown weight counts as 0.

    With none named, they are the candidates if those have weights or districts, and else the town around
    the candidates and the stations.
    """
    sites, weights = candidates if terms.targets is None else terms.targets, terms.weights
    if weights is None and terms.goal == "exposure":
        weights = sites.features.get(features.POPULATION)
        if weights is None:
            raise InputError(
                "the goal 'exposure' needs to know where people live; give weights, or a 'population' feature"
            )
    if terms.goal == "districts" and terms.districts is None:
        raise InputError("the goal 'districts' needs districts; name each target's")
    if terms.targets is None and weights is None and terms.goal != "districts" and sites.located.any():
        return surroundings(stations, sites.select(sites.located), picks)
    given = np.ones(len(sites)) if weights is None else _per_place("weights", weights, sites, "targets")
    counted, names = sites.located & (given > 0), np.full(len(sites), "")
    if terms.goal == "districts":
        if (names := np.asarray(terms.districts, dtype=str)).shape != (len(sites),):
            raise InputError(f"give a district's name, or '', for each of the {len(sites)} targets")
        counted &= names != ""
    if not counted.any():
        within = ", in a district" if terms.goal == "districts" else ""
        raise InputError(
            f"no target has both a position and a weight above 0{within}; give at least one that does"
        )
    distinct, district = np.unique(names[counted], return_inverse=True)
    given = given[counted]
    if terms.goal == "districts":
        given = given / np.bincount(district, given)[district]
    return Targets(sites.select(counted), given, district, distinct.tolist())


def surroundings(stations: Sites, candidates: Sites, picks: int) -> Targets:
    """Scatter targets around each station and candidate, as far as the sensors will stand apart.

    A list of sites is a sample of the town. If the sites themselves were the targets, a remote one would be
    picked only to measure itself. Each weighs by the distance to its neighbours, since a crowd of sites is no
    more town than a few, and weighs less towards the edge, where a town thins out.
    """
    listed = joined([stations, candidates])
    km, cluster = listed.km, nearest_cluster(stations, listed)
    radius_km, size_km, spacing_km = np.zeros((3, len(listed)))
    centre = np.zeros(km.shape)
    for number in np.unique(cluster):
        rows = np.flatnonzero(cluster == number)
        some = km[rows[:: 1 + len(rows) // PARAMETERS.max_frame_sites]]
        size = max(float(np.median(pdist(some))) if len(some) > 1 else 0, SMALLEST_SIZE_KM)
        sensors = max((rows < len(stations)).sum() + picks, 1)
        size_km[rows], radius_km[rows] = size, PARAMETERS.surroundings * size / np.sqrt(sensors)
        spacing_km[rows] = np.ravel(KDTree(km[rows]).query(km[rows], [min(3, len(rows))])[0])
        centre[rows] = km[rows].mean(axis=0)
    each = int(np.clip(PARAMETERS.max_targets // len(listed), 1, PARAMETERS.surrounding_points))
    rows = np.repeat(np.arange(len(listed)), each)
    turn = np.arange(len(rows))
    offset = np.exp(2j * np.pi * (turn / each + GOLDEN * rows)) * np.where(turn % 2, 1.3, 0.7)
    offset *= radius_km[rows] / KM_PER_DEGREE
    lat = (listed.lat[rows] + offset.imag).clip(-90, 90)
    lon = (listed.lon[rows] + offset.real / np.cos(np.radians(lat)).clip(0.01) + 180) % 360 - 180
    columns = {name: values[rows] for name, values in listed.features.items()}
    outwards = np.linalg.norm(points_km(lat, lon) - centre[rows], axis=1) / size_km[rows]
    weights = (spacing_km + PARAMETERS.least_spacing * size_km)[rows] * np.exp(
        -PARAMETERS.town_decay * outwards.clip(max=MOST_SIZES)
    )
    return Targets.alike(Sites(list(map(str, turn)), lat, lon, columns))._replace(weights=weights)


def _per_place(name: str, values: ArrayLike, sites: Sites, noun: str) -> Floats:
    try:
        given = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be numbers, one for each of the {noun}") from None
    if given.shape != (len(sites),):
        raise InputError(f"{name} has shape {given.shape}; give one for each of the {len(sites)} {noun}")
    if (wrong := (given < 0) | np.isinf(given)).any():
        site = sites.ids[int(wrong.argmax())]
        raise InputError(f"the {name[:-1]} of '{site}' is negative or infinite; give 0 or more")
    return given
