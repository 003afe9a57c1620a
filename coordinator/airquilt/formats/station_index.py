"""The stations of one file: what each is called, and where it is."""

import numpy as np

from airquilt.analysis.model import Floats, Ints
from airquilt.formats.layout import Layout, Series
from airquilt.formats.names import clean_id
from airquilt.formats.positions import first_mistake
from airquilt.formats.table import BadCell, Table
from airquilt_agent.protocol.errors import InputError
from airquilt_agent.protocol.quantities import quantity_named

MOVED_DEGREES = 0.01  # About a kilometre, which is more than a GPS wanders.


class StationIndex:
    """`chosen` is the name that the user gave to the file's one station."""

    def __init__(self, chosen: str | None) -> None:
        try:
            self._chosen = None if chosen is None else clean_id(chosen)
        except BadCell as bad:
            raise InputError(f"--station {bad}") from None
        self._unnamed = ""
        self._names: dict[tuple[str, str], str] = {}
        self._identities: dict[str, str] = {}
        self._positions: dict[str, tuple[float, float]] = {}
        self._moved: set[str] = set()
        self._notes: list[str] = []

    def start(self, table: Table, layout: Layout) -> None:
        named = any(layout.roles.get(role) is not None for role in ("station", "name", "id", "number"))
        if named or (layout.measures and all(measure.station for measure in layout.measures)):
            self._unnamed = ""
            return
        self._unnamed = self._chosen or layout.station
        if not self._unnamed:
            problem = "no column is headed 'station'; add one, or pass --station NAME"
            if len(layout.measures) > 1 and not any(
                quantity_named(m.label.quantity) for m in layout.measures
            ):
                problem += (
                    ". If each column is a station, give each station and time a row of its own, "
                    "under headings such as time,station,pm25"
                )
            raise table.error(table.heading_line, problem)
        if not self._chosen:
            self._notes.append(
                f"{table.name}: its station is named after the file; --station NAME gives another."
            )

    def name(
        self, table: Table, series: list[Series], codes: Ints, lines: Ints, position: Floats | None
    ) -> list[Series]:
        """`codes`, `lines` and `position`, as (lat, lon), are by row."""
        names = []
        for code, one in enumerate(series):
            try:
                names.append(self._names.get(key := (one.station, one.identity)) or self._enter(*key))
            except (BadCell, InputError) as error:
                raise table.error(lines[(codes == code).argmax()], error) from None
        if position is not None:
            self._locate(table, names, codes, lines, position)
        return [
            one._replace(station=name, place=one.place._replace(lat=spot[0], lon=spot[1]))
            if (spot := self._positions.get(name))
            else one._replace(station=name)
            for one, name in zip(series, names, strict=True)
        ]

    def _enter(self, written: str, identity: str) -> str:
        name = clean_id(written or self._unnamed)
        if self._identities.setdefault(name, identity) != identity:
            name = clean_id(f"{name} ({identity})")
            self._identities[name] = identity
        if self._chosen and len(self._identities) > 1:
            one, other = list(self._identities)[:2]
            raise InputError(
                f"there are several stations, such as {one!r} and {other!r}; leave out --station"
            )
        self._names[written, identity] = self._chosen or name
        return self._chosen or name

    def _locate(self, table: Table, names: list[str], codes: Ints, lines: Ints, position: Floats) -> None:
        """A station is where its first row with a fix puts it."""
        rows = np.flatnonzero(np.isfinite(position).all(axis=1) & position.any(axis=1))
        firsts = np.sort(rows[np.unique(codes[rows], return_index=True)[1]])
        if mistake := first_mistake(*position[firsts].T):
            raise table.error(lines[firsts[mistake[0]]], mistake[1])
        position = np.where(position > 180, position - 360, position)
        for row in firsts.tolist():
            self._positions.setdefault(names[codes[row]], (float(position[row, 0]), float(position[row, 1])))
        held = np.array([self._positions.get(name, (np.nan, np.nan)) for name in names])
        away = np.abs(position[rows] - held[codes[rows]]).max(axis=1) > MOVED_DEGREES
        self._moved.update(names[code] for code in np.unique(codes[rows[away]]).tolist())

    def notes(self, file: str) -> list[str]:
        if not self._moved:
            return self._notes
        return [
            *self._notes,
            f"{file}: stations that move keep their first position: {len(self._moved):,}, such as "
            f"{min(self._moved)!r}. `airquilt node move` records a move.",
        ]
