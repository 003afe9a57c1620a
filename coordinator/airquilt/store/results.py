"""What the analysis cycle found, and the files that the operator gave it."""

import json
from typing import Any, NamedTuple

from airquilt.store.database import Store


class Result(NamedTuple):
    made_ms: int
    body: Any


class Advice(NamedTuple):
    version: int
    made_ms: int
    body: dict[str, Any]


def save(store: Store, kind: str, body: Any, arrays: bytes | None = None, *, now_ms: int) -> None:
    """Replace the result of this kind."""
    row = (kind, now_ms, json.dumps(body, allow_nan=False), arrays)
    with store.writing() as sql:
        query = """INSERT INTO results VALUES (?1, ?2, ?3, ?4)
                   ON CONFLICT (kind) DO UPDATE SET made_ms = ?2, body = ?3, arrays = ?4"""
        sql.execute(query, row)


def forget(store: Store, prefix: str, *, but: list[str]) -> None:
    with store.writing() as sql:
        sql.executemany(
            "DELETE FROM results WHERE kind = ?", [(k,) for k in kinds(store, prefix) if k not in but]
        )


def kinds(store: Store, prefix: str) -> list[str]:
    return [
        kind
        for (kind,) in store.sql.execute("SELECT kind FROM results ORDER BY kind")
        if kind.startswith(prefix)
    ]


def load(store: Store, kind: str) -> Result | None:
    row = store.sql.execute("SELECT made_ms, body FROM results WHERE kind = ?", (kind,)).fetchone()
    return Result(row[0], json.loads(row[1])) if row else None


def load_arrays(store: Store, kind: str) -> bytes | None:
    row = store.sql.execute("SELECT arrays FROM results WHERE kind = ?", (kind,)).fetchone()
    return row[0] if row else None


def latest_advice(store: Store) -> Advice | None:
    row = store.sql.execute("SELECT * FROM advice ORDER BY version DESC LIMIT 1").fetchone()
    return Advice(row[0], row[1], json.loads(row[2])) if row else None


def add_advice(store: Store, body: dict[str, Any], *, now_ms: int) -> None:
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
    cycle = load(store, "cycle")
    reason = cycle and cycle.body["waiting"].get(part)
    return str(reason or "waiting for the first analysis cycle, which `airquilt serve` runs")
