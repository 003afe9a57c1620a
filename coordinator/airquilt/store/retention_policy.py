"""Removes what the operator has chosen not to keep."""

from typing import TYPE_CHECKING

from airquilt.core.times import DAY_MS, as_datetime
from airquilt.store import Store
from airquilt.store.retention import delete_before, thin_before

if TYPE_CHECKING:
    from airquilt.store.settings import Settings


def _if_retaining(store: Store) -> "Settings | None":
    """The settings, only if retention is on, since loading them would add a tenth to a small import."""
    if not store.get("settings", {}).get("retention_days"):
        return None
    from airquilt.store.settings import load_settings

    return load_settings(store)


def apply_retention(store: Store, *, now_ms: int) -> None:
    if settings := _if_retaining(store):
        remove_before = thin_before if settings.keep_hourly_values else delete_before
        remove_before(store, now_ms // DAY_MS - settings.retention_days)


def import_notes(store: Store, first_ms: int, *, now_ms: int) -> list[str]:
    """What to say of a file whose readings begin then."""
    if not (settings := _if_retaining(store)):
        return []
    kept_from_ms = (now_ms // DAY_MS - settings.retention_days) * DAY_MS
    if first_ms >= kept_from_ms:
        return []
    fate = "replaced by their hourly means" if settings.keep_hourly_values else "deleted"
    return [
        f"Readings before {as_datetime(kept_from_ms):%Y-%m-%d} (UTC) will be {fate} at the next analysis cycle, "
        f"as retention_days is {settings.retention_days}. Keep the file, or raise that setting."
    ]
