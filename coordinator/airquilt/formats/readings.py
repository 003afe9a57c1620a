"""Readings from a file, a station and a slab at a time."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Unpack

from airquilt.core.questions import Question, Refusal
from airquilt.formats.aliases import words
from airquilt.formats.chunks import Chunk
from airquilt.formats.dates import parse_zone
from airquilt.formats.headings import find_headings, take_head
from airquilt.formats.layout import ImportOptions, Layout, from_options, read_layout
from airquilt.formats.reader import SHOWN_COLUMNS, Reader, ShownTable, fingerprint, in_words
from airquilt.formats.short_rows import ShortRows
from airquilt.formats.sources import FilePath, is_text, open_all
from airquilt.formats.station_index import StationIndex
from airquilt.formats.table import tables
from airquilt_agent.protocol.quantities import QUANTITIES

__all__ = ["Chunk", "ReadingsFile", "layout_from", "read_readings"]

WANTED = "a time and a quantity, such as 'time' and 'pm25'"


def layout_from(layout: FilePath | Layout | None = None, **options: Unpack[ImportOptions]) -> Layout:
    """The operator's choices: options, over a saved layout."""
    saved = layout if isinstance(layout, Layout) else read_layout(layout) if layout else Layout()
    given = from_options(options).over(saved)
    if given.timezone:
        parse_zone(given.timezone)
    return given


@dataclass
class ReadingsFile:
    """A file to be read once. `notes` and `tables` fill as it is, also if it is then refused.

    `recall` gives the choices that were made before for a table with that fingerprint, which `given` overrules.
    `in_use_only` skips what an export of ours flags as left out. With `gaps`, an empty or invalid value is GAP.
    The `required` keys of `given.columns` must match a heading. The others are a saved layout's, and need not.
    """

    path: FilePath
    given: Layout
    recall: Callable[[str], Layout | None] = lambda _: None
    progress: Callable[[float], None] = lambda _: None
    in_use_only: bool = False
    gaps: bool = False
    required: Collection[str] = ()
    notes: list[str] = field(default_factory=list)
    tables: list[ShownTable] = field(default_factory=list)
    used: Layout = field(default_factory=Layout)  # `given`, with what was recalled.

    def chunks(self) -> Iterator[Chunk]:
        name, stations = Path(self.path).name, StationIndex(self.given.station)
        quantities, names = set[str](), set[str]()
        headings: dict[str, None] = {}
        timeless: list[ShownTable] = []
        with open_all(self.path, self.given.encoding) as sheets:
            for sheet, table in tables(sheets, find_headings, WANTED, self.notes):
                head = take_head(table, sheet.file)
                self.used = given = self.given.over(self.recall(fingerprint(head)) or Layout())
                reader = Reader(table, head, given, stations, in_use_only=self.in_use_only, gaps=self.gaps)
                headings |= dict.fromkeys(filter(None, head.headings))
                names |= {*map(words, head.headings), *(f"#{at + 1}" for at in range(len(head.headings)))}
                # A mistyped heading causes other refusals, so it goes first where nothing later could match it.
                if is_text(self.path) and reader.plan.names_are_headings:
                    self._require(names | reader.describer.names, headings, reader.shown())
                if not (keys := reader.plan.times.stamp.columns):
                    self.notes.append(f"{table.name}: left out, as no column holds dates and times.")
                    timeless.append(reader.shown())
                    continue
                self.tables.append(reader.shown())
                for slab in table.slabs(
                    keys, _has_time(keys[0]), ShortRows(table, head.sample, given.short_rows)
                ):
                    try:
                        found = reader.read(slab)
                    except Refusal as refusal:
                        raise reader.all_questions(refusal, slab) from None
                    quantities.update(label.quantity for chunk in found for label in chunk.labels)
                    yield from found
                    self.progress(sheet.share())
                self.notes += reader.notes()
                names |= reader.describer.names
        self._require(names, headings, *self.tables[:1] or timeless[:1])
        if not self.tables:
            self.tables += timeless
            problem = f"{timeless[0]['name']}: no column holds dates and times like 2024-03-31T14:00:00Z. If one does"
            question = Question(problem, "columns", "with its heading, as in 'Zeitpunkt=time'")
            raise Refusal(question, reading=in_words(timeless[0]))
        if not quantities:
            problem = f"{name} holds no readings; it needs numbers under a heading such as 'pm25'"
            raise Refusal(Question(problem), reading="\n".join([in_words(self.tables[-1]), *self.notes]))
        for key in self.given.columns:
            if names.isdisjoint((key, words(key))):
                self.notes.append(f"{name}: has no column headed {key!r}.")
        if quantities.isdisjoint(QUANTITIES):
            self.notes.append(
                f"{name}: none of its quantities is one that is analysed, such as 'pm25' or 'no2 (ppb)'."
            )
        self.progress(1.0)

    def _require(self, names: set[str], headings: Collection[str], table: ShownTable) -> None:
        if wrong := [key for key in self.required if (key if key[:1] == "#" else words(key)) not in names]:
            self.tables[:] = self.tables or [table]
            listed = ", ".join(map(repr, list(headings)[:SHOWN_COLUMNS])) + ", and so on" * (
                len(headings) > SHOWN_COLUMNS
            )
            missed = " or ".join(map(repr, wrong))
            problem = f"{Path(self.path).name} has no column headed {missed}. Its headings are {listed}"
            raise Refusal(Question(problem, "columns", "with one of those"))


def _has_time(column: int) -> Callable[[list[str]], bool]:
    return lambda row: "".join(row[column : column + 1]).strip()[:1].isdigit()


def read_readings(
    path: FilePath,
    *,
    layout: FilePath | Layout | None = None,
    in_use_only: bool = False,
    notes: list[str] | None = None,
    **options: Unpack[ImportOptions],
) -> Iterator[Chunk]:
    """Read a table of readings in bounded memory. Values keep the file's own units.

    The options, or a saved `layout`, settle what the file leaves open. What was left out is added to `notes`.
    An InputError can come after some chunks, so a caller that stores them must be able to take them back.
    """
    given, notes = layout_from(layout, **options), [] if notes is None else notes
    required = options.get("columns") or ()
    return ReadingsFile(path, given, in_use_only=in_use_only, required=required, notes=notes).chunks()
