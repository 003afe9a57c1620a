"""From the facts about a row or a column to the series that its values belong to."""

import math
import re
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from airquilt.core.questions import Question
from airquilt.core.sensor_models import model_name
from airquilt.core.times import DAY_MS, HOUR_MS
from airquilt.formats.aliases import Alias, bare, recognise, unit_for, words
from airquilt.formats.cells import BadCell
from airquilt.formats.chunks import FILE_CHANNEL, UNASSIGNED, UNDATED, Place
from airquilt.formats.dates import fixed_offset
from airquilt.formats.export import unguarded
from airquilt.formats.layout import MAX_PERIOD_S, Facts, Layout
from airquilt.formats.marks import YES, Marks
from airquilt.formats.names import clean_id
from airquilt.formats.numbers import is_missing, whole
from airquilt.formats.positions import degrees, first_mistake
from airquilt_agent.protocol.quantities import (
    GASES,
    POLLUTANTS,
    Label,
    LabelError,
    make_label,
    parse_label,
    units_of,
)

IGNORE = "ignore"
UNSURE = "?"  # As a `usual_unit`: even a quantity that has a default unit must be given one.

_YES = (*YES, "indoor", "inside")
_PERIOD = re.compile(r"(\d*) ?(?:(s|sec\w*)|(min\w*)|(h|hrs?|hour\w*|g|stunden?|horas?)|d|days?|daily)\b.*")
_NO_CONCENTRATION = {"count": r"particles?|counts?|pcs.*|(?:0 1 ?l|dl|l|cm3)", "aqi": r"(?:\w+ )?aqi|index"}


class Series(NamedTuple):
    """What a value is about. `identity` tells stations of one name apart."""

    station: str = ""
    channel: str = FILE_CHANNEL
    label: Label | None = None
    identity: str = ""
    place: Place = Place()
    period_ms: int | None = None
    offset_ms: int = 0  # Of its times from the table's zone.
    standing: str = ""
    model: str = ""


class Described(NamedTuple):
    """A series, and why its rows are not taken, why its values are not, or what must be settled if it has any."""

    series: Series
    skip: str = ""
    invalid: str = ""
    question: Question | None = None


def period_ms_of(text: str) -> int | None:
    """Of `hour`, `15 min` or `24-HR BLK AVG`."""
    if not (found := _PERIOD.fullmatch(words(text))):
        return None
    period_ms = int(found[1][:9] or 1) * (
        1000 if found[2] else 60_000 if found[3] else HOUR_MS if found[4] else DAY_MS
    )
    return period_ms if period_ms <= MAX_PERIOD_S * 1000 else None


def offset_ms(cell: str) -> int:
    if (zone := fixed_offset(cell if cell[:1] in "+-" or not cell[:1].isdigit() else f"+{cell}")) is None:
        raise BadCell(cell, "is not an offset from UTC; write it like -05:00")
    return round(offset.total_seconds() * 1000) if (offset := zone.utcoffset(None)) else 0


def _period_ms(facts: Facts) -> int | None:
    text = facts.get("seconds") or facts.get("period", "")
    if not facts.get("seconds") and not re.fullmatch(r"[\d.,]+", text):
        return period_ms_of(text)
    with suppress(ValueError):
        if 0 <= (period_s := float(text.replace(",", "."))) <= MAX_PERIOD_S:
            return round(period_s * 1000)
    raise BadCell(text, "is not a period; give seconds, from 0 up to a year")


def _place(facts: Facts) -> Place:
    place = Place(None, None, *(facts.get(mark, "").casefold() in _YES for mark in ("reference", "indoor")))
    if "lat" not in facts or "lon" not in facts:
        return place
    lat, lon = degrees(facts["lat"], "NS"), degrees(facts["lon"], "EW")
    if math.isnan(lat + lon) or not (lat or lon):
        return place
    if mistake := first_mistake(np.array([lat]), np.array([lon])):
        raise BadCell(facts["lat"], f"cannot be right: {mistake[1]}")
    return place._replace(lat=lat, lon=lon - 360 * (lon > 180))


def _split_entity(entity: str) -> tuple[str, str]:
    """The device and the quantity of an id such as `sensor.garden_pm2_5`."""
    parts = entity.rpartition(".")[2].split("_")
    for last in (len(parts), len(parts) - parts[-1].isdigit()):  # A second of one name ends in `_2`.
        for first in range(last):
            if recognise(name := "_".join(parts[first:last])):
                return "_".join(parts[:first] + parts[last:]), name
    return "", ""


class Describer:
    """Describes the series of one table. `given` is the operator's part of `layout`."""

    def __init__(self, layout: Layout, given: Layout, *, in_use_only: bool) -> None:
        self._layout, self._in_use_only = layout, in_use_only
        self._names = {words(name): said for name, said in reversed(layout.columns.items())}
        self._vouched = {words(name) for name in given.columns}
        self.marks = Marks(layout.invalid)
        self._given_units, self._units = _checked_units(given), _checked_units(layout)
        self.names: set[str] = set()  # Each that has been read as a quantity.
        self.notes: dict[str, None] = {}
        # Each label whose unit is to be checked has its name, and whether the file gave that unit.
        self.doubted: dict[Label, tuple[str, bool]] = {}

    def describe(self, stated: Facts, *, labelled: bool = True) -> Described:
        layout = self._layout
        if layout.title and not layout.exported:
            stated = {fact: whole(text) for fact, text in stated.items()}
        facts = layout.derive(stated)
        if "entity" in facts:
            device, facts["quantity"] = _split_entity(facts["entity"])
            facts["channel" if layout.station else "station"] = device
            if not facts["quantity"]:
                facts["skip"] = f"rows of {facts['entity']}, whose name ends in no known quantity"
                facts["quantity"] = "unknown"
        if facts.get("note"):
            self.notes[facts["note"]] = None
        label, chip, question = self._label(facts) if labelled else (None, "", None)
        station, channel = facts.get("station", ""), facts.get("channel", "")
        series = Series(
            facts["id"] if facts.get("id") and is_missing(station) else station,
            (chip.upper() or FILE_CHANNEL) if is_missing(channel) else clean_id(channel),
            label,
            facts.get("id", ""),
            _place(facts),
            _period_ms(facts),
            self._offset_ms(facts),
            facts.get("standing", "").casefold(),
            "" if is_missing(model := chip or facts.get("model", "")) else model_name(model),
        )
        skip = facts.get("skip", "")
        if labelled and label is None:
            skip = skip or f"rows of {facts.get('quantity', '')!r}"
        # Publishers mix in what we cannot use.
        if question and question.option == "columns" and layout.title:
            name = facts.get("quantity") or facts.get("name")
            return Described(series, "", f"values of {name} in {facts.get('unit')}")
        if self._in_use_only and (flag := facts.get("flag", "").casefold()):
            from airquilt.analysis.faults.findings import IN_USE  # Its package is slow to load.

            skip = skip if flag in (*IN_USE, UNASSIGNED, UNDATED) else f"rows flagged {flag!r}"
        invalid, unknown = self.marks.judge(facts)
        return Described(series, skip, invalid, None if invalid else question or unknown)

    @staticmethod
    def _offset_ms(facts: Facts) -> int:
        if "offset" in facts:
            return offset_ms(facts["offset"])
        with suppress(ValueError):
            return round(degrees(facts.get("longitude", ""), "EW") / 15) * HOUR_MS
        return 0

    def _label(self, facts: Facts) -> tuple[Label | None, str, Question | None]:
        """The label, which is a guess if there is a question, and any chip that the name shows."""
        layout, unit = self._layout, "" if is_missing(facts.get("unit", "")) else facts["unit"]
        written = facts.get("quantity") or facts.get("name", "")
        self.names.add(words(written))
        said = facts.get("said") or ("" if "name" in facts else self._names.get(words(written), ""))
        if said.casefold() == IGNORE:
            return None, "", None
        code = (facts.get("code") or written).lstrip("0")
        name = said or layout.codes.get(code) or (f"code {code}" if written.isdigit() else written)
        if layout.exported and not said:  # Its names are as stored, whatever they have come to mean since.
            name, unit = unguarded(name), unguarded(unit)
            with suppress(LabelError):
                return parse_label(f"{name} ({unit})" if unit else name), "", None
        if said and not unit:
            unit = unit_for(written.removeprefix(bare(written))) or (recognise(written) or Alias("")).unit
            unit = unit_for(unit) or ""
        alias = recognise(name) or (recognise(f"{name} ({unit})") if unit_for(unit) else None)
        chip = (recognise(written) or alias or Alias("")).chip
        heading = facts["heading"] if "name" in facts else written
        try:
            if "own" in facts:
                return parse_label(name), "", None
            if alias is None or "suffix" in facts:
                own = (alias.quantity if alias else name) + facts.get("suffix", "")
                return self._own_label(own, unit, bool(said)), "", None
            label, question = self._known_label(alias, unit, facts, heading)
        except LabelError as error:
            hint = f"'{heading}=ignore' to leave it out"
            return Label("unknown", ""), "", Question(str(error), "columns", hint, (heading, IGNORE))
        return label, chip, question

    def _own_label(self, name: str, unit: str, said: bool) -> Label:
        """A name that is none of our quantities. A publisher's is put in lower case."""
        if self._layout.title and not said and name == bare(name):
            name = words(re.sub(r"(?<=\d)\.(?=\d)", "p", name)).replace(" ", "_")[:60]
        unit = (self._layout.title and unit_for(unit)) or unit or self._units.get(name.casefold(), "")
        return parse_label(f"{name} ({unit})" if unit and name == bare(name) else name)

    def _known_label(
        self, alias: Alias, unit: str, facts: Facts, written: str
    ) -> tuple[Label, Question | None]:
        quantity, stated = alias.quantity, alias.unit or unit_for(unit) or unit
        unit = stated or self._units.get(quantity, "")
        if not (unit or self._layout.title) and quantity in POLLUTANTS:
            unit = facts.get("pollutant_unit", "")
            if unit not in ("", UNSURE):
                note = f"its title says that {written!r} holds {unit} values. If not, give its unit"
                self.notes[note] = None
        for kind, pattern in _NO_CONCENTRATION.items():
            if re.fullmatch(pattern, words(unit)):
                return Label(f"{quantity}_{kind}", "" if kind == "aqi" else unit), None
        unit = unit or facts.get("usual_unit", "")
        if unit == UNSURE or (not unit and quantity in GASES):
            hint = f"{quantity}=UNIT with one of {', '.join(units_of(quantity))}"
            first = units_of(quantity)[0]
            return Label(quantity, first), Question(
                f"{written!r} has no unit", "units", hint, (quantity, first)
            )
        label = make_label(quantity, unit)
        answered = (quantity in self._given_units and not stated) or "fixed_units" in facts
        if not (answered or self._layout.exported or (alias.unit and words(written) in self._vouched)):
            self.doubted.setdefault(label, (written or quantity, bool(stated)))
        return label, None


def _checked_units(layout: Layout) -> dict[str, str]:
    units = {}
    for name, unit in reversed(layout.units.items()):
        alias = recognise(name)
        label = make_label(
            alias.quantity if alias else name.strip().casefold(), unit_for(unit) or unit.strip()
        )
        units[label.quantity] = label.unit
    return units
