"""Adds, lists and removes districts and places."""

from pathlib import Path
from typing import TypedDict

from pydantic import Field

from airquilt.core.areas import AreaKind
from airquilt.core.confirmation import NeedsConfirmation
from airquilt.formats import wording
from airquilt.formats.areas import MAX_AREAS, AreaOptions, read_areas
from airquilt.services.requests import Confirmable, Name
from airquilt.store import Store, activity
from airquilt.store.areas import area_names, delete_areas, load_areas, save_areas
from airquilt.store.network import NotFound
from airquilt_agent.protocol.errors import InputError

NAMED = 5  # In a line of the history.


class AreaRow(TypedDict):
    name: str
    kind: AreaKind
    category: str
    population: float | None


class AreasAdded(TypedDict):
    """`replaced` of them had names that were already there."""

    districts: int
    places: int
    replaced: int
    summary: str
    notes: list[str]


class AreaRemoval(Confirmable):
    names: list[Name] = Field(default=[], max_length=MAX_AREAS)
    everything: bool = Field(default=False, description="Remove all districts and places.")


def area_rows(store: Store) -> list[AreaRow]:
    """The districts and places."""
    return [
        {"name": area.name, "kind": area.kind, "category": area.category, "population": area.population}
        for area in load_areas(store)
    ]


def add_areas(store: Store, file: Path, options: AreaOptions) -> AreasAdded:
    """An area replaces one of the same name, so a corrected file can simply be added again.

    A place never replaces a district, nor the reverse, since a school may bear its district's name.
    """
    notes: list[str] = []
    areas = read_areas(file, options, notes)
    with store.writing():
        kinds = {area.name: area.kind for area in load_areas(store)}
        areas = [
            area
            if kinds.get(area.name, area.kind) == area.kind
            else area._replace(name=f"{area.name} ({area.kind})")
            for area in areas
        ]
        if len({*kinds, *(area.name for area in areas)}) > MAX_AREAS:
            raise InputError(f"that would make over {MAX_AREAS:,} districts and places; remove some first")
        save_areas(store, areas)
        activity.note(
            store, f"Added {wording.listed([a.name for a in areas], NAMED)} to the districts and places."
        )
    districts = [area for area in areas if area.kind == "district"]
    replaced = sum(area.name in kinds for area in areas)
    people, places = sum(district.population or 0 for district in districts), len(areas) - len(districts)
    parts = [
        f"{wording.count(len(districts), 'district')} with {people:,.0f} residents" * bool(districts),
        wording.count(places, "place") * bool(places),
    ]
    summary = f"Added {' and '.join(filter(None, parts))}."
    summary += f" {replaced:,} replaced one of the same name." * bool(replaced)
    return AreasAdded(
        districts=len(districts), places=places, replaced=replaced, summary=summary, notes=notes
    )


def remove_areas(store: Store, asked: AreaRemoval) -> int:
    """Return how many went."""
    if asked.everything == bool(asked.names):
        raise InputError("name the districts and places to remove, or ask for all of them, but not both")
    with store.writing():
        known = area_names(store)
        if unknown := [name for name in asked.names if name not in known]:
            raise NotFound(f"there is no district or place '{unknown[0]}'; check its spelling in the list")
        names = known if asked.everything else set(asked.names)
        if asked.everything and names and not asked.confirm:
            raise NeedsConfirmation(f"This removes all {len(names):,} districts and places.")
        delete_areas(store, names)
        if names:
            activity.note(
                store, f"Removed {wording.listed(sorted(names), NAMED)} from the districts and places."
            )
    return len(names)
