"""The operator's verdicts and calibrations: dated records laid over readings, which never change."""

from typing import NamedTuple

from airquilt.core.periods import Period
from airquilt.core.times import FOREVER_MS
from airquilt.store import activity
from airquilt.store.database import Store
from airquilt.store.network import MAX_NOTE_LENGTH, NotFound, get_node
from airquilt.store.schema import quality
from airquilt.store.staleness import changed
from airquilt_agent.protocol.errors import InputError


class Verdict(NamedTuple):
    """A period that is `good` whatever detection says, or else excluded. An empty `quantity` means all.

    A *ruling* `answers` an episode of that family of kinds. While that is `lasting`, it holds beyond `end_ms`.
    """

    id: int
    node_id: int
    node: str
    quantity: str
    start_ms: int
    end_ms: int
    good: bool
    note: str
    made_ms: int
    answers: str
    lasting: bool


class Calibration(NamedTuple):
    """In force from `start_ms`, unless one made later covers that time. `correction` is JSON."""

    id: int
    node_id: int
    node: str
    quantity: str
    start_ms: int
    fitted_ms: int | None
    correction: str
    summary: str
    made_ms: int
    undone_ms: int | None
    paired: int  # 0 if it was made for a node's first instrument alone.


def verdicts(store: Store) -> list[Verdict]:
    """Those in force, oldest first."""
    query = """SELECT v.id, node, name, quantity, start_ms, end_ms, good, v.note, made_ms, answers, lasting
               FROM verdicts v JOIN nodes ON nodes.id = node WHERE undone_ms IS NULL ORDER BY v.id"""
    return [
        Verdict._make((*row[:6], bool(row[6]), *row[7:10], bool(row[10]))) for row in store.sql.execute(query)
    ]


def calibrations(store: Store, *, with_undone: bool = False) -> list[Calibration]:
    """Oldest first."""
    query = """SELECT c.id, node, name, quantity, start_ms, fitted_ms, correction, summary, made_ms, undone_ms,
               paired FROM calibrations c JOIN nodes ON nodes.id = node ORDER BY c.id"""
    return [c for c in map(Calibration._make, store.sql.execute(query)) if with_undone or c.undone_ms is None]


def add_verdict(
    store: Store,
    name: str,
    quantity: str,
    start_ms: int,
    end_ms: int,
    *,
    good: bool,
    note: str = "",
    answers: str = "",
    lasting: bool = False,
    now_ms: int,
) -> int:
    if start_ms >= end_ms:
        raise InputError("the period ends before it starts; check its two times")
    if len(note) > MAX_NOTE_LENGTH:
        raise InputError(f"the note is too long; keep it to {MAX_NOTE_LENGTH} characters")
    with store.writing() as sql:
        node = get_node(store, name)
        changed(store, node.id, Period(start_ms, end_ms))
        query = """INSERT INTO verdicts (node, quantity, start_ms, end_ms, good, note, made_ms, answers, lasting)
                   VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id"""
        row = (node.id, quantity, start_ms, end_ms, good, note, now_ms, answers, lasting)
        number = int(sql.execute(query, row).fetchone()[0])
        period = activity.period_words(store, start_ms, FOREVER_MS if lasting else end_ms)
        what = f"{quantity or 'all quantities'} of {node.name} {period} (verdict {number})"
        activity.note(store, f"{'Restored' if good else 'Excluded'} {what}. {note}".strip())
        return number


def follow(store: Store, ruling: Verdict, end_ms: int, *, lasting: bool) -> None:
    """Note how far a ruling's episode has got, and whether it goes on."""
    store.run(quality.verdicts.update().filter_by(id=ruling.id).values(end_ms=end_ms, lasting=lasting))


def add_calibration(
    store: Store,
    name: str,
    quantity: str,
    correction: str,
    summary: str,
    *,
    start_ms: int,
    fitted_ms: int | None,
    now_ms: int,
) -> int:
    with store.writing() as sql:
        node = get_node(store, name)
        changed(store, node.id, Period(start_ms))
        query = """INSERT INTO calibrations (node, quantity, start_ms, fitted_ms, correction, summary, made_ms, paired)
                   VALUES (?, ?, ?, ?, ?, ?, ?, 1) RETURNING id"""
        row = (node.id, quantity, start_ms, fitted_ms, correction, summary, now_ms)
        number = int(sql.execute(query, row).fetchone()[0])
        activity.note(store, f"Calibrated {quantity} of {node.name} (calibration {number}): {summary}")
        return number


def undo_verdict(store: Store, number: int, *, now_ms: int) -> None:
    with store.writing() as sql:
        if not (verdict := next((v for v in verdicts(store) if v.id == number), None)):
            raise NotFound(f"no verdict {number} is in force; `airquilt verdicts` lists those that are")
        # The rulings of one answer, for each particle size and spell, go together.
        for each in verdicts(store):
            together = (each.node_id, each.made_ms) == (verdict.node_id, verdict.made_ms)
            if each == verdict or (together and each.answers == verdict.answers != ""):
                sql.execute("UPDATE verdicts SET undone_ms = ? WHERE id = ?", (now_ms, each.id))
                changed(store, each.node_id, Period(each.start_ms, each.end_ms))
                what = f"{'restored' if each.good else 'excluded'} {each.quantity or 'all quantities'} of {each.node}"
                activity.note(store, f"Undid verdict {each.id}, which {what}.")


def undo_calibration(store: Store, number: int, *, now_ms: int) -> None:
    with store.writing() as sql:
        if not (calibration := next((c for c in calibrations(store) if c.id == number), None)):
            raise NotFound(
                f"no calibration {number} is in force; `airquilt calibrations` lists those that are"
            )
        sql.execute("UPDATE calibrations SET undone_ms = ? WHERE id = ?", (now_ms, number))
        changed(store, calibration.node_id, Period(calibration.start_ms))
        activity.note(store, f"Undid calibration {number}, of {calibration.quantity} of {calibration.node}.")
