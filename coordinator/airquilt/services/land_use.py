"""The land use that the store holds, as features of sites and as the page's street map."""

import gzip
import json
from collections.abc import Callable, Sequence
from pathlib import Path

from airquilt.analysis.landuse import LandUse
from airquilt.analysis.model import Sites
from airquilt.formats.osm import read_land_use
from airquilt.formats.osm_names import MapName, read_names
from airquilt.services.maps.layers import STREETS
from airquilt.store import Store, activity, hours, network, results
from airquilt.store.staleness import changed
from airquilt_agent.protocol.errors import InputError

LAND_USE = "land use"


def load_land_use(store: Store) -> LandUse | None:
    content = results.load_asset(store, LAND_USE)
    return LandUse.from_bytes(content) if content else None


def save_land_use(store: Store, land_use: LandUse, names: Sequence[MapName] = ()) -> None:
    """The page's street map is stored ready-made, compressed as browsers take it."""
    streets = land_use.streets_geojson() | {"names": names}
    assets = {
        LAND_USE: land_use.to_bytes(),
        STREETS: gzip.compress(json.dumps(streets, separators=(",", ":"), ensure_ascii=False).encode()),
    }
    with store.writing():
        for name, content in assets.items():
            results.save_asset(store, name, content)
        changed(store)


def take_land_use(store: Store, file: Path, committing: Callable[[], None] = lambda: None) -> str:
    """Store an OpenStreetMap extract, and say what it holds. `committing` is the last chance to cancel."""
    land_use, sites = read_land_use(file), hours.as_sites(network.sites(store))
    covered = int(land_use.bounds.contain(sites.lat, sites.lon).sum())
    if sites.located.any() and not covered:
        raise InputError(f"{file.name} covers none of the network's sites; get an extract of this city")
    names = read_names(file, land_use.bounds)
    committing()
    save_land_use(store, land_use, names)
    activity.note(store, f"Took the streets and land use from {file.name}.")
    return (
        f"{file.name}: {land_use.pieces.length_km.sum():,.0f} km of streets and {len(land_use.pois):,} points of "
        f"interest, around {covered} of {len(sites)} sites. {land_use.credit}"
    )


def with_land_use(sites: Sites, land_use: LandUse | None) -> Sites:
    """Sites and cells must be measured alike, so the extract replaces any site column of the same name."""
    if land_use is None:
        return sites
    features = sites.features | land_use.features(sites.lat, sites.lon)
    return Sites(sites.ids, sites.lat, sites.lon, features, reference=sites.reference, indoor=sites.indoor)
