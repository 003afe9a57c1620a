"""The recent weeks' faults and unconfirmed episodes as they are stored, each with its evidence and true start."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from msgspec import structs

from airquilt.analysis import faults
from airquilt.analysis.faults.clues import clues
from airquilt.analysis.faults.findings import TWIN, UNCONFIRMED, Kinds
from airquilt.analysis.faults.joining import DAILY, spells
from airquilt.analysis.faults.sentences import describe_twins, timed
from airquilt.analysis.faults.traits import sensor_of
from airquilt.analysis.model import Bools, Cube, Floats
from airquilt.core.times import DAY_MS, HOUR_MS, local, to_ms
from airquilt.quality.hourly import Hourly
from airquilt.quality.stored_flags import load_marks
from airquilt.quality.verdicts import Episode
from airquilt.store import Store, hours, network
from airquilt.store.alerts import Clue

EDGE_MS = 4 * DAY_MS  # An episode that starts this near the recent weeks' start may be older.


def list_episodes(store: Store, hourly: Hourly, found: faults.Marks, answered: Bools) -> list[Episode]:
    """Earliest first. Each lacks its `evidence`, which `dated` adds.

    Cells that are `answered` make episodes of their own, so that whatever follows them is a new question.
    """
    cube, in_use = hourly.clean, _in_use(hourly)
    column_of = {site: column for column, site in enumerate(cube.sites.ids)}
    twins = {
        (cube.quantities[pair.row], pair.column): np.where(failed, np.nan, pair.values)
        for pair, failed in zip(hourly.means.twins, hourly.failed, strict=True)
    }
    listed = list(_of_twins(store, hourly, in_use))
    parts = [found]
    if answered.any():
        parts = [found._replace(kind=found.kind * cells) for cells in (answered, ~answered)]
    for part, episode in [(each, one) for each in parts for one in faults.episodes(cube, each)]:
        column = column_of[episode.site]
        alive = any((column, quantity) in in_use for quantity in episode.quantities)
        episode = replace(episode, ongoing=episode.ongoing and alive)
        twin = twins.get((episode.reading.quantity, column))
        signs = clues(cube, part, episode, column, twin) if episode.kind == UNCONFIRMED else []
        deployment = hourly.deployments[column]
        listed.append(
            Episode(
                node=deployment.node,
                site=deployment.site.name,
                deployment=deployment.id,
                quantities=list(episode.quantities),
                kind=episode.kind,
                start_ms=to_ms(episode.first),
                end_ms=to_ms(episode.last) + HOUR_MS,
                ongoing=episode.ongoing,
                hours=episode.hours,
                spells=list(_spells_of(cube, part.kind, episode, column)),
                description=episode.description,
                lasting=episode.lasting,
                clues=[Clue(points_to=clue.points_to, sentence=clue.sentence) for clue in signs],
            )
        )
    return sorted(listed, key=lambda episode: episode.start_ms)


def _spells_of(cube: Cube, kinds: Kinds, episode: faults.Episode, column: int) -> Iterator[tuple[int, int]]:
    """The start and end of each part of an episode that comes back daily."""
    if (kind := faults.KINDS.index(episode.kind)) in DAILY:
        hours = slice(cube.hour(episode.first), cube.hour(episode.last) + 1)
        cells = hours, [cube.quantities.index(quantity) for quantity in episode.quantities], column
        for marked, _ in spells(kinds[cells] == kind, ~np.isnan(cube.values[cells])):
            first, last = cube.times[hours][marked.any(axis=1)][[0, -1]]
            yield to_ms(first), to_ms(last) + HOUR_MS


def _in_use(hourly: Hourly) -> set[tuple[int, str]]:
    """As (column, quantity). A sensor that has been moved, excluded or long silent can show no recovery there."""
    cube, last = hourly.corrected, hourly.span[1]
    present = np.isfinite(cube.values[-hours.ACTIVE_HOURS :]) | (hourly.flag[-hours.ACTIVE_HOURS :] > 0)
    newest = -1 - present[::-1].argmax(axis=0)
    flag = np.take_along_axis(hourly.flag, newest[None], axis=0)[0]
    ruled_out = (flag > 0) & (flag != faults.Kind.TWIN)
    there = np.array([d.end_ms > (last + 1) * HOUR_MS for d in hourly.deployments], dtype=np.bool_)
    return {
        (column, cube.quantities[row])
        for row, column in np.argwhere(present.any(axis=0) & ~ruled_out & there).tolist()
    }


def _of_twins(store: Store, hourly: Hourly, in_use: set[tuple[int, str]]) -> Iterator[Episode]:
    """One for each pair of instruments and dispute, however many particle sizes it covers."""
    of_pair: defaultdict[tuple[int, tuple[int, int], str], list[tuple[str, Floats, Bools]]] = defaultdict(
        list
    )
    for (row, column, channels, values), failed in zip(hourly.means.twins, hourly.failed, strict=True):
        if failed.any():
            quantity = hourly.raw.quantities[row]
            of_pair[column, channels, sensor_of(quantity)].append((quantity, values, failed))
    for (column, channels, _), members in of_pair.items():
        quantities, values, failed = (np.stack(each, axis=-1) for each in zip(*members, strict=True))
        deployment = hourly.deployments[column]
        names = {number: name for name, number in network.channel_ids(store, deployment.node_id).items()}
        for cells, ongoing in spells(failed[0] | failed[1], ~np.isnan(np.fmax(*values))):
            when, row = np.flatnonzero(cells.any(axis=1)), cells.sum(axis=0).argmax()
            gaps = np.nan_to_num(np.abs(values[0, :, row] - values[1, :, row]))[when]
            typical = when[np.argsort(gaps)[len(when) // 2]]
            ongoing = ongoing and (column, quantities[row]) in in_use
            lasting = bool(ongoing and len(when) > 1)
            yield Episode(
                node=deployment.node,
                site=deployment.site.name,
                deployment=deployment.id,
                quantities=quantities[cells.any(axis=0)].tolist(),
                kind=TWIN,
                start_ms=to_ms(hourly.raw.times[when[0]]),
                end_ms=to_ms(hourly.raw.times[when[-1]]) + HOUR_MS,
                ongoing=ongoing,
                hours=len(when),
                description=describe_twins(
                    str(quantities[row]),
                    (names[channels[0]], names[channels[1]]),
                    values[:, typical, row],
                    failed[:, when[-1], row],
                    lasting=lasting,
                ),
                lasting=lasting,
            )


def dated(store: Store, episodes: list[Episode], first_day: int, timezone: str) -> list[Episode]:
    """With the `evidence` in a sentence. One that began before `first_day` takes its start from the stored flags."""
    found = []
    for episode in episodes:
        start_ms, last_ms = episode.start_ms, episode.end_ms - HOUR_MS
        if start_ms < first_day * DAY_MS + EDGE_MS:
            start_ms = min(start_ms, _true_start_ms(store, episode))
        named_ms = last_ms if episode.kind == "spike" and episode.ongoing else start_ms
        evidence = timed(
            episode.description,
            local(named_ms, timezone),
            local(last_ms, timezone),
            lasting=episode.lasting,
        )
        found.append(structs.replace(episode, start_ms=start_ms, evidence=evidence))
    return found


def _true_start_ms(store: Store, episode: Episode) -> int:
    """The start of the spell of like flags that leads into the episode."""
    start = episode.start_ms // HOUR_MS
    reported = hours.reported_hours(store, episode.deployment, start // 24 + 1)
    first_day = min(reported, default=start // 24)
    present, marked = np.zeros((2, 24 * (start // 24 + 1 - first_day), 1), np.bool_)
    for day, bits in reported.items():
        present[24 * (day - first_day) :][:24, 0] = bits >> np.arange(24) & 1
    apart = {TWIN, *(faults.KINDS[kind] for kind in DAILY)}  # Other kinds run into each other.
    alike = [episode.kind] if episode.kind in apart else list({*faults.KINDS[1:]} - apart)
    marks = load_marks(store, 24 * first_day, start, episode.quantities, [episode.deployment])
    marked[marks.time[np.isin(np.take(faults.KINDS, marks.kind), alike)]] = True
    until = start - 24 * first_day + 1
    marked[until - 1] = True
    *_, (cells, _) = spells(marked[:until], present[:until], daily=episode.kind in apart - {TWIN})
    return int(24 * first_day + cells.argmax()) * HOUR_MS
