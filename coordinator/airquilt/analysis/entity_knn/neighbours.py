"""The static space, and who is near whom in it.

Neighbourhoods are sparse (site, site) matrices with a 1 where the row borrows from the column.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from airquilt.analysis.model import Bools, Floats, Ints, Sites
from airquilt_agent.protocol.errors import InputError

EXACT_SITES = 2000  # With many features an exact search is quadratic. Past this, twice as far will do.

Space = Mapping[str, Floats]
Groups = Sequence[Hashable] | None


def static_space(sites: Sites, summaries: Mapping[str, Floats]) -> dict[str, Floats]:
    """Position, features and `summaries` of own values, each as (site, axis) with unit variance."""
    columns = {**sites.features, **summaries, "position": sites.km}
    return {name: _standardised(column.reshape(len(sites), -1)) for name, column in columns.items()}


def _standardised(points: Floats) -> Floats:
    """A site whose value is unknown sits at the centre."""
    known = np.isfinite(points).all(axis=1)
    result = np.zeros(points.shape)
    if known.any() and np.ptp(points[known], axis=0).any():
        centred = points[known] - points[known].mean(axis=0)
        result[known] = centred / np.sqrt(centred.var(axis=0).sum())
    return result


def group_numbers(sites: Sites, groups: Groups) -> Ints:
    """Number the groups within which sites may borrow. Indoor and outdoor sites never share one."""
    if groups is not None and len(groups) != len(sites):
        raise InputError(f"there are {len(groups)} groups for {len(sites)} sites; name one for each site")
    names = [""] * len(sites) if groups is None else [str(group) for group in groups]
    return 2 * np.unique(names, return_inverse=True)[1] + sites.indoor


def nearest(space: Space, k: int, groups: Ints, lenders: Bools) -> csr_array:
    """Each site's `k` nearest `lenders` in its own group, or as many as there are, without itself."""
    if k < 0:
        raise InputError(f"k cannot be {k}; give the number of neighbours, from 0 up")
    points = np.hstack(list(space.values()))
    pairs = []
    for group in np.unique(groups[lenders]):
        members, pool = np.flatnonzero(groups == group), np.flatnonzero(lenders & (groups == group))
        ranks = list(range(1, min(k + 1, len(pool)) + 1))
        slack = 0 if len(pool) <= EXACT_SITES else 1
        _, ranked = KDTree(points[pool]).query(points[members], k=ranks, eps=slack)
        pairs.append(_others(members, pool[np.asarray(ranked)], k))
    return _links(pairs, len(points))


def at_random(k: int, groups: Ints, rng: np.random.Generator) -> csr_array:
    """`k` other sites of its group for each site: those that follow it round a shuffled ring."""
    pairs = []
    for group in np.unique(groups):
        ring = rng.permutation(np.flatnonzero(groups == group))
        places = np.arange(len(ring))[:, None] + np.arange(min(k + 1, len(ring)))
        pairs.append(_others(ring, ring[places % len(ring)], k))
    return _links(pairs, len(groups))


def no_links(count: int) -> csr_array:
    return _links([], count)


def _others(sites: Ints, ranked: Ints, k: int) -> Ints:
    """Pair each of `sites` with the first `k` of its row of `ranked` that are not itself, as (2, pair)."""
    other = ranked != sites[:, None]
    rows, columns = np.nonzero(other & (other.cumsum(axis=1) <= k))
    return np.stack([sites[rows], ranked[rows, columns]])


def _links(pairs: Iterable[Ints], count: int) -> csr_array:
    borrowers, lenders = np.hstack([np.empty((2, 0), dtype=np.int64), *pairs])
    return csr_array((np.ones(len(lenders)), (borrowers, lenders)), shape=(count, count))


def lender_ids(links: csr_array, sites: Sites) -> list[list[str]]:
    """For each site, the ids of those that it borrows from."""
    ids = [sites.ids[lender] for lender in links.indices]
    return [ids[first:stop] for first, stop in zip(links.indptr[:-1], links.indptr[1:], strict=True)]
