"""The map tiles that a first run offers."""

import os
from typing import TypedDict

from airquilt.formats.osm import CREDIT
from airquilt.services.settings import change_settings
from airquilt.store import Store

# Its usage policy asks for this very address, with no subdomain: https://operations.osmfoundation.org/policies/tiles/
OPENSTREETMAP = "https://tile.openstreetmap.org/{z}/{x}/{y}.png"


class Tiles(TypedDict):
    tile_url: str
    tile_credit: str


def offered_url() -> str:
    """The variable names a mirror or a stand-in."""
    return os.environ.get("AIRQUILT_TILES_URL") or OPENSTREETMAP


def use_openstreetmap(store: Store) -> Tiles:
    """Draw maps on OpenStreetMap's tiles. Its servers then learn which areas each browser looks at."""
    change_settings(store, {**(tiles := Tiles(tile_url=offered_url(), tile_credit=CREDIT))})
    return tiles
