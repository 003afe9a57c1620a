"""Takes files into the store, lists what was taken, and takes it back. The command line and the page share these."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from airquilt.core.times import iso, iso_or_none, now_ms
from airquilt.formats.chunks import Chunk
from airquilt.formats.readings import read_readings
from airquilt.formats.sites import read_sites
from airquilt.formats.sources import FilePath
from airquilt.store import Store, imports
from airquilt.store.network import Site
from airquilt.store.retention_policy import import_notes

HISTORY_COLUMNS = ("number", "file", "imported", "values", "stations", "first", "last")


def import_file(
    store: Store,
    path: FilePath,
    *,
    stations: FilePath | Sequence[Site] | None = None,
    preview: bool = False,
    progress: Callable[[float], None] = lambda _: None,
    committing: Callable[[], None] = lambda: None,
    **options: Any,
) -> dict[str, Any]:
    """Store a file whole, or raise InputError and store nothing. `options` are those of `read_readings`.

    `stations` is a stations file, or its sites. `progress` is told the share of the file that has been read.
    `committing` is called once it all has, unless this is a preview: until then, stopping leaves nothing to see.
    In the report, `number` is what `undo_import` takes, and None if nothing was changed.
    """
    name, notes = Path(path).name, list[str]()
    if not isinstance(stations, Sequence) or isinstance(stations, str):
        stations = (
            imports.as_site_list(read_sites(stations, decimal=options.get("decimal"), notes=notes))
            if stations
            else []
        )

    def chunks() -> Iterator[Chunk]:
        yield from read_readings(path, notes=notes, progress=progress, **options)
        if not preview:
            committing()

    done = imports.import_readings(store, name, chunks(), stations, now_ms=now_ms(), preview=preview)
    report = {
        "file": name,
        "number": done.number,
        "preview": preview,
        "added": done.added,
        "known": done.known,
        "undated": done.undated,
        "first": iso(done.first_ms),
        "last": iso(done.last_ms),
        "stations": done.stations,
        "new_stations": done.new_stations,
        "quantities": [{**label._asdict(), "values": count} for label, count in done.values.items()],
        "notes": notes
        + done.notes
        + (import_notes(store, done.first_ms, now_ms=now_ms()) if done.added else []),
    }
    return report | {"summary": _summary(report)}


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _summary(report: dict[str, Any]) -> str:
    names = report["stations"]
    stations = names[0] if len(names) == 1 else f"{len(names):,} stations"
    return (
        f"{report['file']}: {counted(report['added'], 'value')} {'would be ' * report['preview']}added and "
        f"{report['known']:,} known already, from {stations}, "
        f"{report['first']} to {report['last']}."
    )


def _row(entry: imports.Entry) -> dict[str, Any]:
    first, last = (iso_or_none(entry.summary[end]) for end in ("first_ms", "last_ms"))
    cells = (
        entry.number,
        entry.file,
        iso(entry.finished_ms),
        entry.values,
        entry.summary["stations"],
        first,
        last,
    )
    return dict(zip(HISTORY_COLUMNS, cells, strict=True))


def import_rows(store: Store) -> list[dict[str, Any]]:
    """The imports that stand, newest first, each with HISTORY_COLUMNS."""
    return list(map(_row, imports.history(store)))


def undo_import(store: Store, number: int, committing: Callable[[], None] = lambda: None) -> dict[str, Any]:
    """Remove the values that an import added, and the stations that then have none. Returns its row and those."""
    entry, removed = imports.undo(store, number, committing)
    return _row(entry) | {"removed_stations": removed}
