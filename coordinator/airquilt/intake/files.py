"""Takes files into the store, lists what was taken, and takes it back. The command line and the page share these."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypedDict, Unpack

import msgspec

from airquilt.core.questions import Question, Refusal
from airquilt.core.times import iso, iso_or_none, now_ms
from airquilt.formats.chunks import Chunk
from airquilt.formats.layout import ImportOptions, Layout
from airquilt.formats.reader import ShownTable
from airquilt.formats.readings import ReadingsFile, layout_from
from airquilt.formats.sites import read_sites
from airquilt.formats.sources import FilePath
from airquilt.formats.wording import count
from airquilt.store import Store, activity, imports
from airquilt.store.imports.history import undoable
from airquilt.store.imports.revising import Change
from airquilt.store.network import Site
from airquilt.store.retention_policy import import_notes
from airquilt_agent.protocol.errors import InputError


class Taken(TypedDict):
    quantity: str
    unit: str
    values: int


class OpenQuestion(TypedDict):
    problem: str
    option: str
    hint: str


class ImportReport(TypedDict):
    """`number` is what `undo_import` takes, and None if nothing was changed. `layout` has the choices, as TOML."""

    file: str
    number: int | None
    preview: bool
    summary: str
    added: int
    known: int
    revised: int
    withdrawn: int
    largest_changes: list[Change]
    described_sites: int
    undated: int
    first: str | None
    last: str | None
    stations: list[str]
    new_stations: list[str]
    quantities: list[Taken]
    notes: list[str]
    tables: list[ShownTable]
    layout: str
    questions: list[OpenQuestion]


class ImportRow(TypedDict):
    """`replaced` counts the values that it revised or withdrew, and `sites` the stored ones that it described."""

    number: int
    file: str
    imported: str
    values: int
    stations: int
    first: str | None
    last: str | None
    replaced: int
    sites: int


class ListedImport(ImportRow):
    undoing: str


class Undone(ImportRow):
    removed_stations: list[str]
    summary: str


HISTORY_COLUMNS = tuple(ImportRow.__annotations__)


def import_file(
    store: Store,
    path: FilePath | None,
    *,
    stations: FilePath | Sequence[Site] | None = None,
    layout: FilePath | Layout | None = None,
    preview: bool = False,
    revise: bool = False,
    recall: bool = False,
    ask: bool = False,
    progress: Callable[[float], None] = lambda _: None,
    committing: Callable[[], None] = lambda: None,
    **options: Unpack[ImportOptions],
) -> ImportReport:
    """Store a file whole, or raise InputError and store nothing. With no `path`, only describe stored stations.

    `stations` is a stations file, or its sites. With `recall`, the choices of the last import with the same headings
    apply where none is given. With `ask`, a preview that is refused gives its `questions` and does not raise.
    `progress` is told the share of the file that has been read. `committing` is called once it all has, unless this
    is a preview: until then, stopping leaves nothing to see.
    """
    given = layout_from(layout, **options)
    file = ReadingsFile(
        path or "", given, progress=progress, gaps=revise, required=options.get("columns") or ()
    )
    if recall:
        file.recall = lambda fingerprint: _recalled(store, fingerprint, file.notes)
    name = Path(path or (stations if isinstance(stations, str | Path) else "stations")).name

    def chunks() -> Iterator[Chunk]:
        yield from file.chunks() if path else ()
        if not preview:
            committing()

    def remembered() -> dict[str, str]:
        """What names one file's station or quantity would be wrong for the next."""
        text = msgspec.structs.replace(file.used, station=None, quantity=None, encoding=None).as_toml()
        return {table["fingerprint"]: text for table in file.tables if text}

    try:
        if not isinstance(stations, Sequence) or isinstance(stations, str):
            sites = stations and read_sites(
                stations, decimal=given.decimal, encoding=given.encoding, notes=file.notes
            )
            stations = imports.as_site_list(sites) if sites else []
        done = imports.import_readings(
            store,
            name,
            chunks(),
            stations,
            now_ms=now_ms(),
            preview=preview,
            revise=revise,
            remembered=remembered,
        )
    except InputError as error:
        if not (ask and preview):
            raise
        questions = error.questions if isinstance(error, Refusal) else [Question(str(error))]
        return _report(name, file, imports.Imported(), preview, questions)
    if done.added:
        done.notes += import_notes(store, done.first_ms, now_ms=now_ms())
    if not preview:
        activity.note(store, f"Imported {name}, with {count(done.added, 'new value')}.")
    return _report(name, file, done, preview)


def _recalled(store: Store, fingerprint: str, notes: list[str]) -> Layout | None:
    for entry in imports.history(store):
        if text := entry.summary.layouts.get(fingerprint):
            layout = msgspec.toml.decode(text, type=Layout)
            choices = "; ".join(line for line in text.replace('"', "").splitlines() if "=" in line)
            notes.append(
                f"These choices are remembered from {entry.file}, which had the same headings: {choices}."
            )
            return layout
    return None


def _report(
    name: str, file: ReadingsFile, done: imports.Imported, preview: bool, questions: Sequence[Question] = ()
) -> ImportReport:
    return ImportReport(
        file=name,
        number=done.number,
        preview=preview,
        summary=f"{name} cannot be imported yet." if questions else _summary(name, done, preview),
        added=done.added,
        known=done.known,
        revised=done.changes.revised,
        withdrawn=done.changes.withdrawn,
        largest_changes=done.changes.largest,
        described_sites=done.described_sites,
        undated=done.undated,
        first=iso(done.first_ms) if done.stations else None,
        last=iso(done.last_ms) if done.stations else None,
        stations=done.stations,
        new_stations=done.new_stations,
        quantities=[
            Taken(quantity=label.quantity, unit=label.unit, values=n) for label, n in done.values.items()
        ],
        notes=file.notes + done.notes,
        tables=file.tables,
        layout=file.used.as_toml(),
        questions=[OpenQuestion(problem=one.problem, option=one.option, hint=one.hint) for one in questions],
    )


def _summary(name: str, done: imports.Imported, preview: bool) -> str:
    would, changes, sentences = "would be " * preview, done.changes, []
    if done.stations:
        stations = done.stations[0] if len(done.stations) == 1 else f"{len(done.stations):,} stations"
        sentences.append(
            f"{count(done.added, 'value')} {would}added and {done.known:,} known already, from {stations}, "
            f"{iso(done.first_ms)} to {iso(done.last_ms)}."
        )
    if changes.revised or changes.withdrawn:
        sentences.append(
            f"{count(changes.revised, 'value')} {would}revised and {changes.withdrawn:,} withdrawn."
        )
    if done.described_sites or not done.stations:
        sentences.append(f"{count(done.described_sites, 'stored site')} {would}given a position or features.")
    return f"{name}: {' '.join(sentences)}"


def _row(entry: imports.Entry) -> ImportRow:
    return ImportRow(
        number=entry.number,
        file=entry.file,
        imported=iso(entry.finished_ms),
        values=entry.values,
        stations=entry.summary.stations,
        first=iso_or_none(entry.summary.first_ms),
        last=iso_or_none(entry.summary.last_ms),
        replaced=entry.summary.replaced,
        sites=len(entry.summary.sites),
    )


def _undoing(row: ImportRow) -> str:
    """What undoing an import does."""
    effects = {
        f"removes the {count(row['values'], 'value')} from {row['file']}": row["values"],
        f"brings back the {count(row['replaced'], 'value')} that it replaced": row["replaced"],
        f"takes away the positions and features that it gave to {count(row['sites'], 'site')}": row["sites"],
    }
    text = (
        ", and ".join(effect for effect, number in effects.items() if number)
        or f"takes {row['file']} off the list"
    )
    stations = (
        " A station left with no readings goes too, with its calibrations, unless it has a note or a verdict."
    )
    return f"This {text}.{stations * bool(row['values'] > row['replaced'])}"


def import_rows(store: Store) -> list[ListedImport]:
    """The imports that stand, newest first."""
    return [{**row, "undoing": _undoing(row)} for row in map(_row, imports.history(store))]


def at_stake(store: Store, number: int) -> str:
    """What undoing an import would do. Raises InputError if it cannot be undone."""
    return _undoing(_row(undoable(store, number)))


def undo_import(store: Store, number: int, committing: Callable[[], None] = lambda: None) -> Undone:
    """Remove the values that an import added, and the stations that then have none. Bring back what it replaced."""
    entry, removed = imports.undo(store, number, committing)
    row = _row(entry)
    summary = f"{entry.file}: removed {count(entry.values, 'value')} and {count(len(removed), 'station')}."
    if row["replaced"]:
        summary += f" Brought back {count(row['replaced'], 'value')}."
    if row["sites"]:
        summary += f" Took back what it said of {count(row['sites'], 'site')}."
    activity.note(store, f"Undid import {number}, {summary}")
    return {**row, "removed_stations": removed, "summary": summary}
