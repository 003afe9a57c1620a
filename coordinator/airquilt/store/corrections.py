"""The network's corrections, as one small row for each day, quantity, sensor model and town."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import msgspec
import numpy as np
from sqlalchemy import delete, insert, select

from airquilt.analysis.correction.fitting import NetworkFit
from airquilt.analysis.correction.network import Outcome
from airquilt.analysis.correction.transfer import Transfer
from airquilt.analysis.model import Bools, Ints
from airquilt.store.database import Store
from airquilt.store.schema.columns import within
from airquilt.store.schema.corrections import corrections

_PACKED = np.dtype("<f8")


class Members(bytes):
    """A set of deployment ids, as bits."""

    @classmethod
    def of(cls, deployments: Ints) -> "Members":
        return cls(np.packbits(np.bincount(deployments) > 0).tobytes())

    def among(self, deployments: Ints) -> Bools:
        bits = np.unpackbits(np.frombuffer(self + b"\0", np.uint8)).view(np.bool_)
        return np.asarray(bits.take(deployments, mode="clip"))


class DayCorrection(NamedTuple):
    """`transfer` has 24 hours, and is None where the correction was tried and not applied."""

    day: int
    quantity: str
    model: str
    outcome: Outcome
    members: Members
    transfer: Transfer | None


class Fitted(NamedTuple):
    """A group's last own verdict. `fit` is None if it was not applied."""

    quantity: str
    model: str
    members: Members
    fit: NetworkFit | None


class Factor(NamedTuple):
    day: int
    quantity: str
    model: str
    factor: float


def load(store: Store, days: Collection[int], quantities: Sequence[str] | None = None) -> list[DayCorrection]:
    c = corrections.c
    wanted = within(c.day, days) if isinstance(days, range) else c.day.in_(days)
    query = select(c.day, c.quantity, c.model, c.outcome, c.members, c.transfer).where(wanted)
    if quantities is not None:
        query = query.where(c.quantity.in_(quantities))
    return [
        DayCorrection(
            day,
            quantity,
            model,
            Outcome(outcome),
            Members(members),
            Transfer(*np.frombuffer(packed, _PACKED).reshape(-1, 24)) if packed else None,
        )
        for day, quantity, model, outcome, members, packed in store.run(query)
    ]


def fitted(store: Store, days: range) -> list[Fitted]:
    """Those of these days that were fitted and not carried over, the latest first."""
    c = corrections.c
    query = select(c.quantity, c.model, c.members, c.fit).order_by(c.day.desc(), c.town)
    query = query.where(within(c.day, days), c.outcome != Outcome.CARRIED.value)
    return [
        Fitted(quantity, model, Members(members), msgspec.convert(fit, NetworkFit | None))
        for quantity, model, members, fit in store.run(query)
    ]


def factors(store: Store) -> list[Factor]:
    """Of the largest town that has one, oldest first."""
    c = corrections.c
    query = select(c.day, c.quantity, c.model, c.factor).where(c.factor.is_not(None))
    rows = store.run(query.order_by(c.day, c.town.desc()))
    return list({row[:3]: Factor(*row) for row in rows}.values())


def replace(store: Store, days: range, found: Iterable[tuple[DayCorrection, NetworkFit | None]]) -> None:
    rows = [
        {
            "day": day,
            "quantity": quantity,
            "model": model,
            "town": number,
            "outcome": outcome.value,
            "members": bytes(members),
            "transfer": np.array(transfer, _PACKED).tobytes() if transfer else None,
            "factor": transfer.factor if transfer else None,
            "fit": msgspec.to_builtins(fit),
        }
        for number, ((day, quantity, model, outcome, members, transfer), fit) in enumerate(found)
    ]
    with store.writing():
        store.run(delete(corrections).where(within(corrections.c.day, days)))
        store.run_many(insert(corrections), rows)
