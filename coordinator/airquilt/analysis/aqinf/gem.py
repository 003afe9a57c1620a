"""GEM labels the most certain place with its likeliest value, solves again, and repeats.

The places that stay uncertain longest are the ones to measure.
"""

from typing import NamedTuple

import numpy as np

from airquilt.analysis.aqinf.bins import entropy_bits
from airquilt.analysis.aqinf.graph import Graph, Matrix, factorise
from airquilt.analysis.aqinf.infer import Model
from airquilt.analysis.model import Cube, Floats, Ints, Sites, joined
from airquilt_agent.protocol.errors import InputError

MAX_CANDIDATES = 5_000  # Twice the usual map. Memory grows with the square, and time up to the cube.
_BLOCK = 128  # Rank-one updates that wait, to be applied as one matrix product.
_NEGLIGIBLE = 1e-15  # A smaller change to a share is lost in rounding.
_DECIMALS = 9  # Entropies and shares that agree this far are tied, so rounding decides nothing.


class Ranking(NamedTuple):
    """`order` holds every candidate's index, best first; `entropy` is by candidate, in bits."""

    order: Ints
    entropy: Floats


def inverse_among(laplacian: Matrix, nodes: Ints) -> Floats:
    """Return the rows and columns `nodes` of the Laplacian's inverse."""
    factors, inverse = factorise(laplacian), np.empty((len(nodes), len(nodes)))
    for start in range(0, len(nodes), 32):
        some = nodes[start : start + 32]
        units = np.zeros((laplacian.shape[0], len(some)), order="F")
        units[some, np.arange(len(some))] = 1
        inverse[start : start + 32] = factors.solve(units)[nodes].T
    inverse[inverse < _NEGLIGIBLE**2] = 0  # Their products would be subnormal, which is slow.
    return inverse


def labelling_order(inverse: Floats, shares: Floats) -> Ints:
    """Return the order in which GEM labels nodes. Of tied nodes, it takes the first.

    `inverse` is G, the symmetric inverse of the unlabelled nodes' Laplacian, and `shares` is P.
    With c = G[j] / G[j, j], labelling j with y is P += c·(y − P[j]) and G −= c·G[j].
    """
    shares = shares[:, shares.any(axis=0)]
    left, order = np.arange(len(shares)), []
    while len(left):
        bits = entropy_bits(shares).round(_DECIMALS)
        free = np.ones(len(left), dtype=bool)
        # The true G is `inverse - pending.T @ pending`, of which each step needs only one row.
        pending = np.zeros((min(_BLOCK, len(left)), len(left)))
        for step in range(len(pending)):
            node = int(bits.argmin())
            order.append(left[node])
            free[node], bits[node] = False, np.inf
            row = inverse[node] - pending[:step, node] @ pending[:step]
            moved = np.flatnonzero(free & (row > _NEGLIGIBLE * row[node]))
            pending[step, moved] = row[moved] / np.sqrt(row[node])
            change = -shares[node]
            change[shares[node].round(_DECIMALS).argmax()] += 1
            shares[moved] += np.outer(row[moved] / row[node], change)
            bits[moved] = entropy_bits(shares[moved]).round(_DECIMALS)
        left, shares, pending = left[free], shares[free], pending[:, free]
        inverse = inverse[free].compress(free, axis=1)
        touched = np.flatnonzero(pending.any(axis=0))
        inverse[np.ix_(touched, touched)] -= pending[:, touched].T @ pending[:, touched]
    return np.array(order, dtype=np.int64)


def _with_targets(candidates: Sites, targets: Sites | None) -> Sites:
    """Return the candidates, and then the targets that lie elsewhere."""
    if targets is None:
        return candidates
    extra = targets.select(~np.isin(targets.lat + 1j * targets.lon, candidates.lat + 1j * candidates.lon))
    return joined([candidates, extra.with_only(candidates.features)])


def rank(
    cube: Cube, quantity: str, candidates: Sites, *, targets: Sites | None = None, hours: int = 8
) -> Ranking:
    """Rank candidates by how late GEM labels them, summed over `hours` sampled hours.

    `targets` join the graph as nodes that are never labelled. All sites must be located.
    """
    count = len(candidates)
    if count > MAX_CANDIDATES:
        raise InputError(
            f"gem-aqinf ranks at most {MAX_CANDIDATES:,} candidates, not {count:,}; use a coarser grid"
        )
    if hours < 1:
        raise InputError(f"hours is {hours}; sample at least 1")
    if not count:
        return Ranking(np.empty(0, np.int64), np.empty(0))
    model = Model(cube, quantity, _with_targets(candidates, targets), "entropy")
    history, places = model.history, model.weights.places
    # Where entropy cannot tell places apart, the one nearer to a station is labelled first.
    nearest_first = np.argsort(places.km[:count, history.reporting.any(axis=0)].min(axis=1), kind="stable")
    sampled, rank_sums, bits = history.sample(hours), np.zeros(count), np.zeros(count)
    for hour in sampled:
        window = history.window(np.array([hour]))
        graph = Graph(history, window, model.weights)
        shares = graph.solve(history.labels(window.hours)[..., 1:])[-1, :count]
        bits += entropy_bits(shares)
        free = nearest_first[~graph.labelled[-1, nearest_first]]
        inverse = inverse_among(graph.hour_block(len(window.hours) - 1), free)
        rank_sums[free[labelling_order(inverse, shares[free])]] += np.arange(count - len(free), count) + 1
    order = nearest_first[np.argsort(rank_sums[nearest_first], kind="stable")][::-1]
    return Ranking(order, bits / len(sampled))
