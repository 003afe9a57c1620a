"""Readings from a file, a station and a slab at a time."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from types import MappingProxyType

from airquilt.formats.chunks import Chunk
from airquilt.formats.dates import Dates, parse_zone
from airquilt.formats.grouping import chunks
from airquilt.formats.layout import ImportOptions, stated_units
from airquilt.formats.numbers import Numbers
from airquilt.formats.own import rate_headings
from airquilt.formats.parsing import Parser
from airquilt.formats.publishers import find_layout
from airquilt.formats.sources import FilePath, open_sheets
from airquilt.formats.station_index import StationIndex
from airquilt.formats.table import BadCell, tables
from airquilt.formats.timeline import MAX_PERIOD_S, Clock, Periods
from airquilt_agent.protocol.errors import InputError
from airquilt_agent.protocol.quantities import QUANTITIES

__all__ = ["NO_UNITS", "Chunk", "read_readings"]

NO_UNITS: Mapping[str, str] = MappingProxyType({})


def read_readings(
    path: FilePath,
    *,
    station: str | None = None,
    timezone: str | None = None,
    units: Mapping[str, str] = NO_UNITS,
    period_s: float | None = None,
    dates: str | None = None,
    decimal: str | None = None,
    stamps: str | None = None,
    in_use_only: bool = False,
    notes: list[str] | None = None,
    progress: Callable[[float], None] = lambda _: None,
) -> Iterator[Chunk]:
    """Read a CSV file, a gzipped one or a workbook, in bounded memory. Values keep the file's own units.

    The options settle what the file leaves open: `dates` is "dmy", "mdy" or "ymd", `decimal` is "." or ",",
    and `stamps` is "start" or "end". What was left out is added to `notes` as the file is read, and `progress`
    is told the share read so far. `in_use_only` skips what an export of ours flags as left out.
    An InputError can come after some chunks, so a caller that stores them must be able to take them back.
    """
    if period_s is not None and not 0 <= period_s <= MAX_PERIOD_S:
        raise InputError(f"--period cannot be {period_s}; give seconds, from 0 up to a year")
    if stamps not in (None, "start", "end"):
        raise InputError(f"--stamps cannot be {stamps!r}; use start or end")
    given = ImportOptions(
        Path(path).name, stated_units(units), parse_zone(timezone) if timezone else None, in_use_only
    )
    station_index, quantities = StationIndex(station or None), set[str]()
    notes = [] if notes is None else notes
    with open_sheets(path) as sheets:
        for sheet, table in tables(sheets, rate_headings, "'time' and a quantity such as 'pm25'", notes):
            try:
                layout = find_layout(table, given)
            except (InputError, BadCell) as error:
                raise table.error(table.heading_line, error) from None
            station_index.start(table, layout)
            ending = stamps == "end" if stamps else layout.ending
            calendar = Dates(dates, usual=layout.dates, allow_24=ending or bool(stamps))
            clock = Clock(layout.zone or given.zone, calendar, any_year=layout.any_year)
            parser = Parser(table, layout, station_index, clock, Numbers(table.separator, decimal))
            periods = Periods(None if period_s is None else round(period_s * 1000))
            for slab in table.slabs(layout.time, is_data=layout.has_time):
                for rows in parser.parse(slab):
                    for chunk in chunks(table, rows, periods, ending=ending):
                        quantities.update(label.quantity for label in chunk.labels)
                        yield chunk
                progress(sheet.share())
            notes += [f"{table.name}: {note}." for note in layout.notes] + parser.notes() + table.notes()
    if not quantities:
        raise InputError(f"{given.file} holds no readings; it needs numbers under a heading such as 'pm25'")
    if quantities.isdisjoint(QUANTITIES):
        notes.append(
            f"{given.file}: none of its quantities is one that is analysed, such as 'pm25' or 'no2 (ppb)'."
        )
    notes += station_index.notes(given.file)
    progress(1.0)
