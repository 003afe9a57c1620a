"""Removes what the operator has chosen not to keep."""

from airquilt.core.times import DAY_MS, as_datetime
from airquilt.store import Store
from airquilt.store.retention import delete_before, thin_before
from airquilt.store.settings import load_settings


def apply_retention(store: Store, *, now_ms: int) -> None:
    settings = load_settings(store)
    if settings.retention_days:
        remove_before = thin_before if settings.keep_hourly_values else delete_before
        remove_before(store, now_ms // DAY_MS - settings.retention_days)


def import_notes(store: Store, first_ms: int, *, now_ms: int) -> list[str]:
    """What to say of a file whose readings begin then."""
    settings = load_settings(store)
    kept_from_ms = (now_ms // DAY_MS - settings.retention_days) * DAY_MS
    if not settings.retention_days or first_ms >= kept_from_ms:
        return []
    fate = "replaced by their hourly means" if settings.keep_hourly_values else "deleted"
    return [
        f"Readings before {as_datetime(kept_from_ms):%Y-%m-%d} will be {fate} at the next analysis cycle, "
        f"as retention_days is {settings.retention_days}. Keep the file, or raise that setting."
    ]
