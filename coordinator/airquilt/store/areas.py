"""The districts and places that the operator has added."""

import json
from collections.abc import Collection, Sequence

import shapely
from shapely.geometry import shape
from sqlalchemy import delete, select

from airquilt.core.areas import Area
from airquilt.store.database import Store
from airquilt.store.schema.areas import areas
from airquilt.store.staleness import changed


def load_areas(store: Store) -> list[Area]:
    return [
        Area(row.name, row.kind, shape(row.geometry), row.population, row.category)
        for row in store.run(select(areas).order_by(areas.c.id))
    ]


def area_names(store: Store) -> set[str]:
    return set(store.scalars(select(areas.c.name)))


def save_areas(store: Store, added: Sequence[Area]) -> None:
    """Each replaces any of the same name."""
    rows = [area._asdict() | {"geometry": json.loads(shapely.to_geojson(area.geometry))} for area in added]
    with store.writing():
        store.upsert(areas, *rows, keys=["name"])
        changed(store)


def delete_areas(store: Store, names: Collection[str]) -> None:
    with store.writing():
        for name in names:
            store.run(delete(areas).where(areas.c.name == name))
        changed(store)
