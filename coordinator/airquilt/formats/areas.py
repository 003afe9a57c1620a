"""Districts from GeoJSON, and places from GeoJSON or a table."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import shapely

from airquilt.core.areas import Area, AreaKind
from airquilt.formats import geojson
from airquilt.formats.aliases import squashed
from airquilt.formats.cells import BadCell
from airquilt.formats.names import MAX_ID_LENGTH, clean_id
from airquilt.formats.sites import read_points, read_text
from airquilt.formats.sources import FilePath, is_text
from airquilt_agent.protocol.errors import InputError

MAX_AREAS = 20_000  # More than the census tracts and schools of the largest city.
MOST_PEOPLE = 1e9

# Without case, spacing or accents, the most telling first.
NAME_FIELDS = (
    *("name", "district", "districtname", "neighbourhood", "neighborhood", "ward", "borough", "school"),
    *("nazwa", "nombre", "nom", "nome", "naam"),
)
POPULATION_FIELDS = (
    *("population", "pop", "totalpopulation", "residents", "inhabitants", "people", "pupils", "students"),
    *("ludnosc", "poblacion", "habitantes", "habitants", "einwohner", "inwoners"),
)
CATEGORY_FIELDS = ("category", "amenity")
_GROUPED = re.compile(r"[1-9]\d{0,2}([\s,.'’])\d{3}(\1\d{3})*")
_FRACTION = re.compile(r"\d+([.,])(?:\d\d?|\d{4,})")


class AreaOptions(NamedTuple):
    """Fields are found by their usual names unless given. A `category` makes a place of every feature."""

    name_field: str | None = None
    population_field: str | None = None
    category: str | None = None


def read_areas(
    path: FilePath, options: AreaOptions | None = None, notes: list[str] | None = None
) -> list[Area]:
    """Outlines become districts, and points become places. Names that repeat are numbered."""
    options, notes, file = options or AreaOptions(), [] if notes is None else notes, Path(path).name
    text = read_text(path) if is_text(path) else None
    if text is not None and text.lstrip().startswith("{"):
        features = geojson.shapes(text, file)
    else:
        features = [
            (shapely.Point() if math.isnan(lat + lon) else shapely.Point(lon, lat), fields)
            for lat, lon, fields in read_points(path, notes)
        ]
    drawn = [(shape, fields) for shape, fields in features if not shapely.is_empty(shape)]
    if not drawn:
        raise InputError(
            f"{file} has no outline and no point; give districts as polygons, and places as points"
        )
    if len(drawn) > MAX_AREAS:
        raise InputError(f"{file} has over {MAX_AREAS:,} districts and places; keep only the city's part")
    if left_out := len(features) - len(drawn):
        notes.append(f"{file}: left out {left_out:,} with neither an outline nor a point.")
    return _areas(drawn, options, file, notes)


def _areas(
    features: list[tuple[shapely.Geometry, geojson.Json]], options: AreaOptions, file: str, notes: list[str]
) -> list[Area]:
    present = list(dict.fromkeys(key for _, fields in features for key in fields))
    population_field = _field(present, options.population_field, POPULATION_FIELDS, file)
    category_field = _field(present, None, CATEGORY_FIELDS, file)
    name_field = _field(present, options.name_field, NAME_FIELDS, file) or _naming_field(
        features, [field for field in present if field not in (population_field, category_field)]
    )
    counts = (str(fields.get(population_field)).strip() for _, fields in features)
    decimal_marks = {found[1] for cell in counts if (found := _FRACTION.fullmatch(cell))}
    areas = []
    for number, (shape, fields) in enumerate(features, 1):
        is_place = isinstance(shape, shapely.Point) or bool(options.category or fields.get("amenity"))
        category = options.category or fields.get(category_field) or ""
        kind: AreaKind = "place" if is_place else "district"
        try:
            name = clean_id(str(fields.get(name_field) or "").strip() or f"{category or kind} {number}")
            people = _people(fields.get(population_field), decimal_marks)
            category = clean_id(str(category)) if category and is_place else ""
        except BadCell as bad:
            raise InputError(f"{file}, feature {number}: {bad}") from None
        areas.append(
            Area(name, kind, shapely.point_on_surface(shape) if is_place else shape, people, category)
        )
    if unknown := sum(area.kind == "district" and area.population is None for area in areas):
        notes.append(
            f"{file}: {unknown:,} of the districts have no population, so their residents are not counted. "
            f"Its fields are: {', '.join(present[:30]) or 'none'}."
        )
    return list(_numbered(areas))


def _field(present: Sequence[str], given: str | None, usual: Sequence[str], file: str) -> str:
    """The field's name as the file spells it, or "" if it has none of the `usual` ones."""
    spelt = {squashed(field): field for field in reversed(present)}
    if given is None:
        return next((spelt[name] for name in usual if name in spelt), "")
    if squashed(given) not in spelt:
        raise InputError(f"{file} has no field '{given}'; choose from {', '.join(present[:30]) or 'none'}")
    return spelt[squashed(given)]


def _naming_field(features: list[tuple[shapely.Geometry, geojson.Json]], present: Sequence[str]) -> str:
    """The first field that tells all features apart, words before codes."""
    columns = {field: [str(fields.get(field) or "") for _, fields in features] for field in present}
    distinct = [field for field, cells in columns.items() if len(set(cells) - {""}) == len(features)]
    return min(distinct, key=lambda field: bool(re.search(r"\d", "".join(columns[field]))), default="")


def _people(cell: object, decimal_marks: set[str]) -> float | None:
    if cell is None or (isinstance(cell, float) and math.isnan(cell)) or not (text := str(cell).strip()):
        return None
    # People come whole, so in text a mark before three digits groups thousands, unless others show it to be decimal.
    if isinstance(cell, str) and (found := _GROUPED.fullmatch(text)) and found[1] not in decimal_marks:
        text = re.sub(r"\D", "", text)
    if not re.fullmatch(r"\d+([.,]\d+)?", text) or (people := float(text.replace(",", "."))) > MOST_PEOPLE:
        raise BadCell(text, "is not a number of people; write it like 12500, or leave it empty")
    return people


def _numbered(areas: list[Area]) -> Iterable[Area]:
    taken, repeats = {area.name for area in areas}, Counter[str]()
    for area in areas:
        name = area.name
        repeats[name] += 1
        while repeats[area.name] > 1 and name in taken:
            name = f"{area.name[: MAX_ID_LENGTH - 8]} ({repeats[area.name]})"
            repeats[area.name] += name in taken
        taken.add(name)
        yield area._replace(name=name)
