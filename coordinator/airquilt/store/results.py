"""What the analysis cycle found, and the files that the operator gave it."""

import io
import json
from typing import Any, ClassVar, NamedTuple, NotRequired, TypedDict, TypeVar

import msgspec
from sqlalchemy import (
    ColumnElement,
    func,
    select,
)

from airquilt.core.rows import From
from airquilt.core.times import now_ms
from airquilt.store.database import Store
from airquilt.store.schema.delivery import heartbeats
from airquilt.store.schema.results import advice, assets, results


class Result(msgspec.Struct):
    """A subclass defines one kind of stored result, with the settings that it was made with.

    A field may be a numpy array, which is kept in single precision. One that names a node or a site must have a
    name that `renaming` knows. A field that a released version did not store needs a default, or a migration.
    """

    kind: ClassVar[str]

    @property
    def variant(self) -> str:
        """What tells this result from others of its kind, if there are several."""
        return ""


class Rest(msgspec.Struct):
    """A slow part of the cycle ran for this `day`, and need not run for it again before `again_ms`."""

    day: int
    again_ms: int


class CycleReport(Result):
    """How the last cycle went. `waiting`, `seconds` and `daily` are by part."""

    kind = "cycle"
    revision: int
    started_ms: int
    ended_ms: int = 0
    hour_ms: int | None = None
    error: str = ""
    waiting: dict[str, str] = {}
    seconds: dict[str, float] = {}
    daily: dict[str, Rest] = {}
    days_to_examine: int = 0

    @property
    def total_s(self) -> float:
        return (self.ended_ms - self.started_ms) / 1000


class AdvisedPlace(TypedDict):
    site: str
    lat: float
    lon: float
    gain: float
    reason: str


class AdvisedSite(AdvisedPlace):
    rank: int
    total_gain: float


class AdvisedMove(AdvisedPlace, From):
    node: str


class NearbySite(TypedDict):
    """It would do as well as the advised site that is `distance_m` away."""

    site: str
    lat: float
    lon: float
    distance_m: float
    cost: float | None


class SiteDetails(TypedDict):
    """`confidence` is the share of trials in which the site held, and `chance` that of being over a limit."""

    confidence: float | None
    chance: float | None
    cost: float | None
    nearest_sensor_m: float | None
    alternatives: list[NearbySite]


class Placement(TypedDict):
    """Advice as it is stored and published. Nodes get `sites` and a move, whose values must stay scalars.

    `details` are by site. `colocation` is a sensor beside a reference station that would buy more than the last
    site. `notes` say what the advice rests on. Advice of store 2 has only the first four fields.
    """

    method: str
    quantities: list[str]
    sites: list[AdvisedSite]
    moves: list[AdvisedMove]
    goal: NotRequired[str]
    limits: NotRequired[dict[str, float]]
    details: NotRequired[dict[str, SiteDetails]]
    colocation: NotRequired[AdvisedPlace | None]
    notes: NotRequired[list[str]]


class Advice(NamedTuple):
    version: int
    made_ms: int
    body: Placement


R = TypeVar("R", bound=Result)


def save(store: Store, *found: Result, replacing: type[Result] | None = None) -> None:
    """Each takes the place of the result of its kind and variant. Other variants of `replacing` are dropped."""
    rows = [{"kind": _key(type(each), each.variant), "made_ms": now_ms(), **_encode(each)} for each in found]
    with store.writing():
        if replacing:
            forget(store, replacing)
        store.upsert(results, *rows)


def load(store: Store, kind: type[R], variant: str = "") -> R | None:
    # Plain SQL gets the arrays from PostgreSQL in binary, at half the size.
    query = "SELECT body, arrays FROM results WHERE kind = ?"
    row = store.sql.execute(query, (_key(kind, variant),)).fetchone()
    return _decode(kind, *row) if row else None


def made_ms(store: Store, kind: type[Result]) -> int | None:
    """When it was stored, which is far quicker to learn than what it holds."""
    return store.run(select(results.c.made_ms).filter_by(kind=kind.kind)).scalar()


def variants(store: Store, kind: type[Result]) -> list[str]:
    """Those that are stored, in order."""
    keys = store.scalars(select(results.c.kind).where(of_kind(kind)).order_by(results.c.kind))
    return [key[len(kind.kind) + 1 :] for key in keys]


def forget(store: Store, *kinds: type[Result]) -> None:
    with store.writing():
        for kind in kinds:
            store.run(results.delete().where(of_kind(kind)))


def of_kind(kind: type[Result]) -> ColumnElement[bool]:
    return (results.c.kind + " ").startswith(f"{kind.kind} ", autoescape=True)


def _key(kind: type[Result], variant: str) -> str:
    return f"{kind.kind} {variant}" if variant else kind.kind


def _encode(result: Result) -> dict[str, str | bytes | None]:
    """The `body` is JSON in which each array is a name, and `arrays` is an archive of them by those names."""
    import numpy as np

    arrays: dict[str, Any] = {}

    def set_aside(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        arrays[name := str(len(arrays))] = value.astype(np.float32) if value.dtype == np.float64 else value
        return name

    body = json.dumps(msgspec.to_builtins(result, enc_hook=set_aside), allow_nan=False)
    np.savez(archive := io.BytesIO(), **arrays)
    return {"body": body, "arrays": archive.getvalue() if arrays else None}


def _decode(kind: type[R], body: str, archive: bytes | None) -> R:
    if archive is None:
        return msgspec.json.decode(body, type=kind)
    import numpy as np

    with np.load(io.BytesIO(archive)) as arrays:
        return msgspec.json.decode(body, type=kind, dec_hook=lambda _, name: arrays[name])


def latest_advice(store: Store) -> Advice | None:
    row = store.run(select(advice).order_by(advice.c.version.desc()).limit(1)).first()
    return Advice(row[0], row[1], json.loads(row[2])) if row else None


def add_advice(store: Store, body: Placement, *, now_ms: int) -> None:
    """Versions follow the clock, so that they still rise after a backup has been restored."""
    with store.writing():
        # A node may hold a version from a wrong clock, which a restored store has never seen.
        given = (
            store.scalar(select(func.max(c))) or 0 for c in (advice.c.version, heartbeats.c.advice_version)
        )
        version, text = max(max(given) + 1, now_ms // 1000), json.dumps(body, allow_nan=False)
        store.run(advice.insert().values(version=version, made_ms=now_ms, body=text))
        store.count_up("directory")


def save_asset(store: Store, name: str, content: bytes) -> None:
    store.upsert(assets, {"name": name, "content": content})


def load_asset(store: Store, name: str) -> bytes | None:
    return store.run(select(assets.c.content).filter_by(name=name)).scalar()


def waiting_for(store: Store, part: str) -> str:
    """Why a part of the cycle has no result yet."""
    cycle = load(store, CycleReport)
    reason = cycle and cycle.waiting.get(part)
    return str(reason or "waiting for the first analysis cycle, which `airquilt serve` runs")
