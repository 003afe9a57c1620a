"""The operator's verdicts and calibrations: dated records laid over readings, which never change."""

from typing import Any, NamedTuple

from sqlalchemy import (
    Select,
    Table,
    select,
)

from airquilt.core.periods import Period
from airquilt.core.times import FOREVER_MS
from airquilt.store import activity
from airquilt.store.database import Store
from airquilt.store.network import NotFound, check_note, get_node
from airquilt.store.schema import quality
from airquilt.store.schema.network import nodes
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
    paired: bool  # False if it was made for a node's first instrument alone.


def _records(table: Table, fields: tuple[str, ...]) -> Select[*tuple[Any, ...]]:
    """Oldest first. Each begins with its id, and its node's id and name."""
    return (
        select(table.c.id, table.c.node, nodes.c.name, *table.c[fields[3:]]).join(nodes).order_by(table.c.id)
    )


_VERDICTS = _records(quality.verdicts, Verdict._fields).where(quality.verdicts.c.undone_ms.is_(None))
_CALIBRATIONS = _records(quality.calibrations, Calibration._fields)


def verdicts(store: Store) -> list[Verdict]:
    """Those in force, oldest first."""
    return store.records(Verdict, _VERDICTS)


def calibrations(store: Store, *, with_undone: bool = False) -> list[Calibration]:
    """Oldest first."""
    return [c for c in store.records(Calibration, _CALIBRATIONS) if with_undone or c.undone_ms is None]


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
    check_note(note)
    with store.writing():
        node = get_node(store, name)
        changed(store, node.id, Period(start_ms, end_ms))
        subject = {"node": node.id, "quantity": quantity, "start_ms": start_ms, "end_ms": end_ms}
        ruling = {"answers": answers, "lasting": lasting}
        number = store.add(quality.verdicts, **subject, **ruling, good=good, note=note, made_ms=now_ms)
        period = activity.period_words(store, start_ms, FOREVER_MS if lasting else end_ms)
        what = f"{quantity or 'all quantities'} of {node.name} {period} (verdict {number})"
        activity.note(store, f"{'Restored' if good else 'Excluded'} {what}. {note}".strip())
        return number


def follow(store: Store, ruling: Verdict, end_ms: int, *, lasting: bool) -> None:
    """Note how far a ruling's episode has got, and whether it goes on."""
    store.update(quality.verdicts, {"id": ruling.id, "end_ms": end_ms, "lasting": lasting})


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
    with store.writing():
        node = get_node(store, name)
        changed(store, node.id, Period(start_ms))
        times = {"start_ms": start_ms, "fitted_ms": fitted_ms, "made_ms": now_ms}
        what = {"quantity": quantity, "correction": correction, "summary": summary}
        number = store.add(quality.calibrations, node=node.id, paired=True, **what, **times)
        activity.note(store, f"Calibrated {quantity} of {node.name} (calibration {number}): {summary}")
        return number


def undo_verdict(store: Store, number: int, *, now_ms: int) -> None:
    with store.writing():
        if not (verdict := next((v for v in verdicts(store) if v.id == number), None)):
            raise NotFound(f"no verdict {number} is in force; `airquilt verdicts` lists those that are")
        # The rulings of one answer, for each particle size and spell, go together.
        for each in verdicts(store):
            together = (each.node_id, each.made_ms) == (verdict.node_id, verdict.made_ms)
            if each == verdict or (together and each.answers == verdict.answers != ""):
                store.update(quality.verdicts, {"id": each.id, "undone_ms": now_ms})
                changed(store, each.node_id, Period(each.start_ms, each.end_ms))
                what = f"{'restored' if each.good else 'excluded'} {each.quantity or 'all quantities'} of {each.node}"
                activity.note(store, f"Undid verdict {each.id}, which {what}.")


def undo_calibration(store: Store, number: int, *, now_ms: int) -> None:
    with store.writing():
        if not (calibration := next((c for c in calibrations(store) if c.id == number), None)):
            raise NotFound(
                f"no calibration {number} is in force; `airquilt calibrations` lists those that are"
            )
        store.update(quality.calibrations, {"id": number, "undone_ms": now_ms})
        changed(store, calibration.node_id, Period(calibration.start_ms))
        activity.note(store, f"Undid calibration {number}, of {calibration.quantity} of {calibration.node}.")
