"""Removes what the operator has chosen not to keep."""

from airquilt.settings import load_settings
from airquilt.store import Store
from airquilt.store.retention import delete_before
from airquilt.times import DAY_MS


def apply_retention(store: Store, *, now_ms: int) -> None:
    if days := load_settings(store).retention_days:
        delete_before(store, now_ms // DAY_MS - days)
