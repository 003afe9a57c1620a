"""What the analysis cycle found, and the files that the operator gave it."""

import io
import json
from typing import Any, ClassVar, NamedTuple, NotRequired, TypedDict, TypeVar

import msgspec

from airquilt.core.rows import From
from airquilt.core.times import now_ms
from airquilt.store.database import Store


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
    rows = [(_key(type(result), result.variant), now_ms(), *_encode(result)) for result in found]
    query = """INSERT INTO results VALUES (?1, ?2, ?3, ?4)
               ON CONFLICT (kind) DO UPDATE SET made_ms = ?2, body = ?3, arrays = ?4"""
    with store.writing() as sql:
        if replacing:
            forget(store, replacing)
        for row in rows:
            sql.execute(query, row)


def load(store: Store, kind: type[R], variant: str = "") -> R | None:
    query = "SELECT body, arrays FROM results WHERE kind = ?"
    row = store.sql.execute(query, (_key(kind, variant),)).fetchone()
    return _decode(kind, *row) if row else None


def made_ms(store: Store, kind: type[Result]) -> int | None:
    """When it was stored, which is far quicker to learn than what it holds."""
    row = store.sql.execute("SELECT made_ms FROM results WHERE kind = ?", (kind.kind,)).fetchone()
    return row[0] if row else None


def variants(store: Store, kind: type[Result]) -> list[str]:
    """Those that are stored, in order."""
    keys = store.sql.execute("SELECT kind FROM results ORDER BY kind")
    return [key[len(kind.kind) + 1 :] for (key,) in keys if f"{key} ".startswith(f"{kind.kind} ")]


def forget(store: Store, *kinds: type[Result]) -> None:
    with store.writing() as sql:
        keys = [(_key(kind, variant),) for kind in kinds for variant in variants(store, kind)]
        sql.executemany("DELETE FROM results WHERE kind = ?", keys)


def _key(kind: type[Result], variant: str) -> str:
    return f"{kind.kind} {variant}" if variant else kind.kind


def _encode(result: Result) -> tuple[str, bytes | None]:
    """Return JSON, in which each array is a name, and an archive of the arrays by those names."""
    import numpy as np

    arrays: dict[str, Any] = {}

    def set_aside(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        arrays[name := str(len(arrays))] = value.astype(np.float32) if value.dtype == np.float64 else value
        return name

    body = json.dumps(msgspec.to_builtins(result, enc_hook=set_aside), allow_nan=False)
    np.savez(archive := io.BytesIO(), **arrays)
    return body, archive.getvalue() if arrays else None


def _decode(kind: type[R], body: str, archive: bytes | None) -> R:
    if archive is None:
        return msgspec.json.decode(body, type=kind)
    import numpy as np

    with np.load(io.BytesIO(archive)) as arrays:
        return msgspec.json.decode(body, type=kind, dec_hook=lambda _, name: arrays[name])


def latest_advice(store: Store) -> Advice | None:
    row = store.sql.execute("SELECT * FROM advice ORDER BY version DESC LIMIT 1").fetchone()
    return Advice(row[0], row[1], json.loads(row[2])) if row else None


def add_advice(store: Store, body: Placement, *, now_ms: int) -> None:
    """Versions follow the clock, so that they still rise after a backup has been restored."""
    with store.writing() as sql:
        # A node may hold a version from a wrong clock, which a restored store has never seen.
        query = """SELECT max(version) FROM (SELECT 0 AS version UNION ALL SELECT max(version) FROM advice
                   UNION ALL SELECT max(advice_version) FROM heartbeats) AS given"""
        (last,) = sql.execute(query).fetchone()
        sql.execute(
            "INSERT INTO advice VALUES (?, ?, ?)",
            (max(last + 1, now_ms // 1000), now_ms, json.dumps(body, allow_nan=False)),
        )
        store.count_up("directory")


def save_asset(store: Store, name: str, content: bytes) -> None:
    with store.writing() as sql:
        sql.execute(
            "INSERT INTO assets VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET content = ?2",
            (name, content),
        )


def load_asset(store: Store, name: str) -> bytes | None:
    row = store.sql.execute("SELECT content FROM assets WHERE name = ?", (name,)).fetchone()
    return row[0] if row else None


def waiting_for(store: Store, part: str) -> str:
    """Why a part of the cycle has no result yet."""
    cycle = load(store, CycleReport)
    reason = cycle and cycle.waiting.get(part)
    return str(reason or "waiting for the first analysis cycle, which `airquilt serve` runs")
