"""What each column of a readings file means."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import tzinfo
from typing import NamedTuple

from airquilt.formats.chunks import FILE_CHANNEL, Place
from airquilt.formats.table import Column, plain
from airquilt_agent.protocol.quantities import (
    Label,
    LabelError,
    MissingUnit,
    make_label,
    parse_label,
    quantity_named,
    units_of,
)

Cells = Mapping[str, str]  # A row's cells by their roles; empty for a role that has no column.

FILLER = re.compile(
    r"(?i)(?<![a-z])(?:concentration|conc|mean|avg|average|level|hourly|daily|value|in(?= \S))(?![a-z])\.?"
)


class ImportOptions(NamedTuple):
    """What is known from outside the table. `units` is by quantity.

    With `in_use_only`, the rows that one of our own exports flags as left out are not taken.
    """

    file: str
    units: Mapping[str, Label]
    zone: tzinfo | None
    in_use_only: bool = False


class Series(NamedTuple):
    """What a row is about. `identity` tells stations of one name apart, and `label` is for a long table."""

    station: str = ""
    channel: str = FILE_CHANNEL
    label: Label | None = None
    identity: str = ""
    place: Place = Place()
    period_ms: int | None = None
    offset_ms: int = 0  # Of its times from the layout's zone.
    standing: str = ""
    left_out: str = ""  # Why such rows are not taken.


class Measure(NamedTuple):
    """A column of a wide table. `relabel` is for one whose unit stands among the data."""

    column: int
    label: Label
    channel: str = ""
    station: str = ""
    place: Place | None = None
    missing: tuple[float, ...] = ()
    relabel: Callable[[list[Column]], Label] | None = None


@dataclass
class Layout:
    """Column numbers by meaning. A wide table has `measures`, and a long one a `value`.

    `stamp` makes a row's time of its cells under `time`, and `describe` its series of those under `roles`.
    """

    time: tuple[int, ...]
    zone: tzinfo | None = None
    stamp: Callable[[Sequence[str]], str] = " ".join
    dates: str | None = None  # The publisher's order of day, month and year.
    ending: bool = False
    any_year: bool = False  # A node with a wrong clock may have given an undated reading any time.
    roles: Mapping[str, int | None] = field(default_factory=dict)
    describe: Callable[[Cells], Series] = lambda cells: Series(cells["station"])
    position: tuple[int, int] | None = None
    measures: list[Measure] = field(default_factory=list)
    value: int | None = None
    missing: tuple[float, ...] = ()
    also_read: list[int] = field(default_factory=list)
    station: str = ""  # For a file that names none.
    notes: list[str] = field(default_factory=list)

    def has_time(self, row: list[str]) -> bool:
        return "".join(row[self.time[0] : self.time[0] + 1]).strip()[:1].isdigit()

    def add(self, measure: Measure) -> None:
        """A second column of one quantity gets a channel of its own."""
        taken = {
            other.channel
            for other in self.measures
            if (other.label.quantity, other.station) == (measure.label.quantity, measure.station)
        }
        channel, number = measure.channel, 1
        while channel in taken:
            channel = f"{measure.channel or FILE_CHANNEL} {(number := number + 1)}"
        self.measures.append(measure._replace(channel=channel))


def stated_units(units: Mapping[str, str]) -> dict[str, Label]:
    """Check what `--unit` gave."""
    return {
        quantity_named(name) or name.strip().casefold(): parse_label(
            str(make_label(name.strip(), unit.strip()))
        )
        for name, unit in units.items()
    }


def label_of(text: str, given: ImportOptions) -> Label:
    """Read a heading such as `no2 (ppb)` or `Mean PM2.5 in µg/m³`."""
    short = " ".join(FILLER.sub(" ", text).split()).strip("_") or text
    if stated := given.units.get(quantity_named(short) or text.casefold()):
        return stated
    try:
        label = parse_label(short)
        return label if quantity_named(label.quantity) else parse_label(text)
    except MissingUnit as missing:
        gas = missing.quantity
        raise LabelError(
            f"{text!r} has no unit; pass --unit {gas}=UNIT "
            f"with one of {', '.join(units_of(gas))}, or write it like '{gas} (ppb)'"
        ) from None


def one_label(name: str, spellings: Iterable[str], given: ImportOptions) -> Label:
    """The label of a column whose rows each state their unit."""
    labels = {label_of(text, given) for text in spellings} or {label_of(name, given)}
    if len(labels) > 1:
        units = " and ".join(sorted(label.unit for label in labels))
        raise LabelError(f"{name} comes in {units}; split the file where its unit changes")
    return labels.pop()


def published_label(name: str, unit: str, given: ImportOptions) -> Label:
    """A publisher's name for a quantity, which is put in lower case unless it is one of ours."""
    name = quantity_named(name) or plain(re.sub(r"(?<=\d)\.(?=\d)", "p", name)).replace(" ", "_")[:60]
    return label_of(f"{name} ({unit})" if unit else name, given)
