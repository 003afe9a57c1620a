"""Changing the settings, with a question first where that would delete readings."""

from collections.abc import Collection, Mapping, Sequence

from airquilt.core.confirmation import NeedsConfirmation
from airquilt.core.times import DAY_MS, as_datetime, now_ms
from airquilt.formats.wording import count
from airquilt.services.alerts.destinations import check_urls
from airquilt.services.public import texts
from airquilt.store import Store, activity
from airquilt.store.retention import loss_before
from airquilt.store.settings import HIDDEN, Settings, Values, checked, load_settings, stored_settings
from airquilt.store.staleness import changed
from airquilt_agent.protocol.errors import InputError


def change_settings(store: Store, given: Mapping[str, object], *, confirmed: bool = False) -> Settings:
    """Only what the operator has set is stored, so that the rest follows later defaults."""
    before = load_settings(store)
    changes = _without_hidden(given, before)
    if changes.get("home_assistant_broker"):
        changes.setdefault("home_assistant", True)
    if before.share_tile_key and changes.get("tile_url", before.tile_url) != before.tile_url:
        changes.setdefault("share_tile_key", False)  # That was said of another key.
    after = checked(Settings, stored_settings(store) | changes)
    if changes.get("notify"):
        check_urls(after.notify)
    if "public_language" in changes and after.public_language not in texts.FILES:
        raise InputError(f"public_language: choose from {', '.join(texts.FILES)}")
    if changes.get("thresholds"):
        from airquilt.services.alerts.thresholds import check_quantities  # Other settings need no analysis.

        check_quantities(store, after.thresholds)
    if not confirmed:
        _ask_about_retention(store, before, after)
    return _save(store, changes)


def _save(store: Store, changes: Values) -> Settings:
    with store.writing():
        before, settings = load_settings(store), checked(Settings, stored_settings(store) | changes)
        was, now = before.shown(), settings.shown()
        for name in changes:
            if getattr(before, name) != getattr(settings, name):
                activity.note(
                    store, f"Changed the setting {name} from {_words(was[name])} to {_words(now[name])}."
                )
        store.put("settings", settings.model_dump(exclude_unset=True))
        changed(store)
    return settings


def _words(value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return (", ".join(value) if isinstance(value, list) else str(value)) or "nothing"


def change_destinations(store: Store, *, add: Sequence[str], remove: Collection[int]) -> Settings:
    """Add notify URLs, and remove others by their place in the list, from 0. The rest stay."""
    check_urls(added := checked(Settings, {"notify": add}).notify)
    with store.writing():
        urls = load_settings(store).notify
        if not {*remove} <= {*range(len(urls))}:
            raise InputError("that destination is not in the list; look at the settings again")
        kept = [url for place, url in enumerate(urls) if place not in remove]
        return _save(store, {"notify": kept + added})


def _without_hidden(given: Mapping[str, object], before: Settings) -> Values:
    """A secret that is sent back as it was shown stays as it is."""
    changes, shown = dict(given), before.shown()
    for name in ("notify", "home_assistant_broker", "tile_url"):
        if changes.get(name) == shown[name]:
            del changes[name]
        elif HIDDEN in str(changes.get(name)):
            raise InputError(f"{name}: {HIDDEN} stands for a part that is not shown; give each URL whole")
    return changes


def _ask_about_retention(store: Store, before: Settings, after: Settings) -> None:
    days, thinning = after.retention_days, after.keep_hourly_values
    no_stricter = 0 < before.retention_days <= days and thinning >= before.keep_hourly_values
    if (
        not days
        or no_stricter
        or not (loss := loss_before(store, now_ms() // DAY_MS - days, thinning=thinning))
    ):
        return
    first, last = (as_datetime(day * DAY_MS).date() for day in (loss.first_day, loss.last_day))
    readings = (
        f"{count(loss.readings, 'reading')} of {count(loss.nodes, 'node')}, from {first} to {last} (UTC),"
    )
    fate = "and keeps only their hourly means" if thinning else "and their hourly values too"
    raise NeedsConfirmation(f"This deletes {readings} {fate}. It cannot be undone.")
