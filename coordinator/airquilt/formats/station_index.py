"""The stations of one file: what each is called, and where it is."""

import numpy as np

from airquilt.analysis.model import Floats, Ints
from airquilt.core.questions import Question, Refusal
from airquilt.formats.cells import BadCell
from airquilt.formats.names import clean_id
from airquilt.formats.positions import first_mistake
from airquilt.formats.series import Series
from airquilt.formats.table import Table
from airquilt_agent.protocol.errors import InputError

WANDER_DEGREES = 0.001  # About 100 m. A still GPS seldom strays so far, and publishers correct few positions.
MOVED_DEGREES = 0.01
TRACK_PLACES = 3
STRAY_SHARE = 0.1


class StationIndex:
    """`chosen` is the name that the user gave to the file's one station."""

    def __init__(self, chosen: str | None) -> None:
        try:
            self._chosen = None if chosen is None else clean_id(chosen)
        except BadCell as bad:
            raise Refusal(
                Question(bad.questions[0].problem.partition(";")[0], "station", "with one")
            ) from None
        self.unnamed = ""  # For the rows of a table that names no station.
        self._names: dict[tuple[str, str], str] = {}
        self._identities: dict[str, str] = {}
        self._positions: dict[str, tuple[float, float]] = {}

    def name(
        self, table: Table, series: list[Series], codes: Ints, lines: Ints, position: Floats | None
    ) -> list[Series]:
        """`codes`, `lines` and `position`, as (lat, lon), are by row."""
        names = []
        for code, one in enumerate(series):
            try:
                key = one.station or self.unnamed, one.identity
                names.append(self._names.get(key) or self._enter(*key))
            except InputError as error:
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
        name = clean_id(written)
        if self._identities.setdefault(name, identity) != identity:
            name = clean_id(f"{name} ({identity})")
            self._identities[name] = identity
        if self._chosen and len(self._identities) > 1:
            one, other = list(self._identities)[:2]
            problem = f"there are several stations, such as {one!r} and {other!r}"
            raise Refusal(Question(problem, "station", "only for a file of one"))
        self._names[written, identity] = self._chosen or name
        return self._chosen or name

    def _locate(self, table: Table, names: list[str], codes: Ints, lines: Ints, position: Floats) -> None:
        """A station is where its first row with a fix puts it, unless that fix strays from the rest."""
        rows = np.flatnonzero(np.isfinite(position).all(axis=1) & position.any(axis=1))
        firsts = np.sort(rows[np.unique(codes[rows], return_index=True)[1]])
        if mistake := first_mistake(*position[firsts].T):
            raise table.error(lines[firsts[mistake[0]]], mistake[1])
        position = np.where(position > 180, position - 360, position)
        new = {names[codes[row]] for row in firsts.tolist()} - self._positions.keys()
        for row in firsts.tolist():
            self._positions.setdefault(names[codes[row]], (float(position[row, 0]), float(position[row, 1])))
        held = np.array([self._positions.get(name, (np.nan, np.nan)) for name in names])
        away = np.abs(position[rows] - held[codes[rows]]).max(axis=1) > WANDER_DEGREES
        for name in sorted({names[code] for code in np.unique(codes[rows[away]]).tolist()}):
            own = rows[np.array([name == other for other in names])[codes[rows]]]
            if name in new:
                lat, lon = np.quantile(position[own], 0.5, axis=0, method="lower").tolist()
                self._positions[name] = lat, lon
            distance = np.abs(position[own] - self._positions[name]).max(axis=1)
            strays = own[distance > WANDER_DEGREES]
            track = len(np.unique(position[strays].round(4), axis=0)) >= TRACK_PLACES
            if (distance > (WANDER_DEGREES if track else MOVED_DEGREES)).mean() > STRAY_SHARE:
                problem = (
                    f"{name!r} moves by {distance.max() * 111:,.1f} km, and all of a station's readings are mapped at "
                    "one place. Give each place's rows a station of their own. If it did stand still"
                )
                raise table.error(
                    lines[strays[0]], Question(problem, "columns", "with the role ignore for its latitude")
                )
