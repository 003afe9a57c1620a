"""A large network is split into overlapping tiles, so that cost grows in step with its size.

No tile spans two clusters of stations, since one town's air says nothing of the pattern in another.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from airquilt.analysis.clusters import clusters, compact_groups
from airquilt.analysis.geometry import points_km
from airquilt.analysis.model import Floats, Ints, Sites

MOST_STATIONS = 200  # A network up to this size is solved whole.
CORE_STATIONS, TILE_STATIONS = 64, 128


class Tile(NamedTuple):
    """A tile holds station indices: `core` are its own, and `stations` adds the ones around them."""

    core: Ints
    stations: Ints


class Tiling:
    def __init__(self, stations: Sites) -> None:
        km = points_km(stations.lat, stations.lon)
        self._tree, self._home = KDTree(km), np.zeros(len(stations), dtype=np.int64)
        self.tiles = [tile for cluster in clusters(stations) for tile in _tiles(km, cluster)]
        for number, tile in enumerate(self.tiles):
            self._home[tile.core] = number

    def home_of(self, places: Sites) -> Ints:
        """Return the number of the tile that holds each place's nearest station."""
        if len(self.tiles) == 1:
            return np.zeros(len(places), dtype=np.int64)
        return np.asarray(self._home[self._tree.query(points_km(places.lat, places.lon))[1]])


def _tiles(km: Floats, cluster: Ints) -> list[Tile]:
    if len(cluster) <= MOST_STATIONS:
        return [Tile(cluster, cluster)]
    tree, tiles = KDTree(km[cluster]), []
    for core in compact_groups(km, cluster, CORE_STATIONS):
        # The core comes first, then each one's nearest neighbour, then its second, until the tile is full.
        in_turn = np.append(core, cluster[tree.query(km[core], TILE_STATIONS)[1]].T)
        tiles.append(Tile(core, in_turn[np.sort(np.unique(in_turn, return_index=True)[1])[:TILE_STATIONS]]))
    return tiles
