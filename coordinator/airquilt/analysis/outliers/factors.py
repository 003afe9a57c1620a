"""The low-rank structure of a complete, centred (time, quantity, site) tensor.

Souza, Aquino and Gomes, "A method to detect data outliers from smart urban spaces via tensor
analysis", Future Generation Computer Systems, 2019.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from tensorly import unfold
from tensorly.tenalg import multi_mode_dot, svd_interface

from airquilt.analysis.faults.series import Singles

ENERGY = 0.99  # Each mode keeps the fewest components that hold this share of its energy,
MAX_RANK = 16  # up to this many,
HOURS_PER_COMPONENT = 12  # and no more than the hours can pin down.
EXACT_ROWS = 300  # Beyond this a randomised SVD is quicker, and needs no rows x rows matrix.


class Factors(NamedTuple):
    basis: Singles  # (quantity x site, time rank), orthonormal. An hour's time factors weigh its columns.
    ranks: dict[str, int]  # By mode.


def hosvd(tensor: Singles) -> Factors:
    """Truncated higher-order SVD. The time mode comes last, on the tensor that the other two have shrunk."""
    _, quantities, sites = tensor.shape
    by_quantity = _leading(unfold(tensor, 1), quantities)
    # With a component for every site, each could explain its own faults.
    by_site = _leading(unfold(tensor, 2), sites // 3)
    core = multi_mode_dot(tensor, [by_quantity, by_site], modes=[1, 2], transpose=True)
    by_time = _leading(unfold(core, 0).T, _most_time_factors(tensor))
    slices = by_time.T.reshape(-1, *core.shape[1:])
    basis = unfold(multi_mode_dot(slices, [by_quantity, by_site], modes=[1, 2]), 0).T
    return Factors(basis, {"time": len(slices), "quantity": core.shape[1], "site": core.shape[2]})


def mpca(tensor: Singles) -> Factors:
    """Multiway PCA, the paper's baseline: plain PCA with every series as a variable."""
    basis = _leading(unfold(tensor, 0).T, _most_time_factors(tensor))
    return Factors(basis, {"time": basis.shape[1]})


METHODS: dict[str, Callable[[Singles], Factors]] = {"hosvd": hosvd, "mpca": mpca}


def _most_time_factors(tensor: Singles) -> int:
    series = int(tensor.any(axis=0).sum())
    return min(len(tensor) // HOURS_PER_COMPONENT, series // 2)


def _leading(matrix: Singles, most: int) -> Singles:
    """The leading left singular vectors: at least one, and at most `most`."""
    most = max(1, min(most, MAX_RANK, *matrix.shape))
    if len(matrix) <= EXACT_ROWS:
        vectors, energies, _ = svd_interface(matrix @ matrix.T, n_eigenvecs=most)
    else:
        vectors, values, _ = svd_interface(matrix, "randomized_svd", n_eigenvecs=most, random_state=0)
        energies = values**2
    total = np.einsum("ij,ij->i", matrix, matrix).sum(dtype=np.float64)
    rank = 1 + np.searchsorted(np.cumsum(energies), ENERGY * total)
    return np.asarray(vectors[:, :rank], dtype=np.float32)
