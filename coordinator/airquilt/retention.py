"""Removes what the operator has chosen not to keep."""

from airquilt.settings import load_settings
from airquilt.store import Store
from airquilt.store.retention import delete_before, thin_before
from airquilt.times import DAY_MS


def apply_retention(store: Store, *, now_ms: int) -> None:
    settings = load_settings(store)
    if settings.retention_days:
        remove_before = thin_before if settings.keep_hourly_values else delete_before
        remove_before(store, now_ms // DAY_MS - settings.retention_days)
