"""The calibrations that have been applied, and what each still holds for."""

from collections import defaultdict
from typing import NamedTuple, TypedDict

from airquilt.analysis.calibration import Correction
from airquilt.core.times import FOREVER_MS, iso, iso_or_none, now_ms
from airquilt.store import Store, overlays
from airquilt.store.overlays import Calibration


class CalibrationRow(TypedDict):
    """A later one, `replaced_by`, takes over at `until`; or everywhere, if this is no longer `in_force`."""

    id: int
    node: str
    quantity: str
    since: str | None
    made: str
    undone: str | None
    summary: str
    in_force: bool
    until: str | None
    replaced_by: int | None
    on_top_of: int | None


class Kept(NamedTuple):
    number: int
    is_new: bool


def calibration_rows(store: Store) -> list[CalibrationRow]:
    """List every calibration, oldest first."""
    rows: list[CalibrationRow] = []
    standing: defaultdict[tuple[int, str], list[_Standing]] = defaultdict(list)
    for record in overlays.calibrations(store, with_undone=True):
        rows.append(row := _row(record))
        if record.undone_ms is None:
            correction = Correction.from_json(record.correction)
            earlier = standing[record.node_id, record.quantity]
            for at, before in enumerate(earlier):
                if before.end_ms <= max(record.start_ms, before.start_ms):
                    continue
                if correction.goes_on_top_of(before.correction):
                    row["on_top_of"] = before.row["id"]
                    continue
                earlier[at] = before._replace(end_ms=record.start_ms)
                before.row["in_force"] = lasts = record.start_ms > before.start_ms
                before.row["until"] = iso(record.start_ms) if lasts else None
                before.row["replaced_by"] = record.id
            earlier.append(_Standing(row, correction, record.start_ms, FOREVER_MS))
    return rows


class _Standing(NamedTuple):
    row: CalibrationRow
    correction: Correction
    start_ms: int
    end_ms: int


def _row(record: Calibration) -> CalibrationRow:
    return {
        "id": record.id,
        "node": record.node,
        "quantity": record.quantity,
        "since": iso_or_none(record.start_ms),
        "made": iso(record.made_ms),
        "undone": iso_or_none(record.undone_ms),
        "summary": record.summary,
        "in_force": record.undone_ms is None,
        "until": None,
        "replaced_by": None,
        "on_top_of": None,
    }


class Register:
    """Keeps calibrations, within one transaction. Applying a node's latest once more changes nothing."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._latest = {(each.node, each.quantity): each for each in overlays.calibrations(store)}

    def keep(
        self, node: str, correction: Correction, summary: str, start_ms: int, fitted_ms: int | None = None
    ) -> Kept:
        latest = self._latest.get((node, correction.quantity))
        if latest and (latest.summary, latest.start_ms) == (summary, start_ms):
            return Kept(latest.id, is_new=False)
        number = overlays.add_calibration(
            self._store,
            node,
            correction.quantity,
            correction.to_json(),
            summary,
            start_ms=start_ms,
            fitted_ms=fitted_ms,
            now_ms=now_ms(),
        )
        return Kept(number, is_new=True)


def consequences(store: Store, kept: list[Kept]) -> list[str]:
    """Say in sentences what these did to other calibrations."""
    new, notes = {each.number for each in kept if each.is_new}, []
    for row in calibration_rows(store):
        name = f"calibration {row['id']} of {row['node']}"
        if Kept(row["id"], is_new=False) in kept:
            notes.append(f"This is {name}, which was applied already.")
        if row["replaced_by"] in new:
            when = f" from {row['until']}" if row["until"] else ""
            notes.append(f"It takes the place of {name}{when}: {row['summary'].rstrip('.')}.")
        if row["id"] in new and row["on_top_of"]:
            notes.append(
                f"It goes on top of the EPA's formula, calibration {row['on_top_of']} of {row['node']}."
            )
    return notes
