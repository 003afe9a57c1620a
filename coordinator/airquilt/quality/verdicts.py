"""The operator's own word on which readings are good, which overrides detection."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Literal

from msgspec import Struct
from msgspec.structs import astuple, replace

from airquilt.analysis.faults.findings import TWIN, UNCONFIRMED, family_of
from airquilt.analysis.faults.traits import sensor_of
from airquilt.core.rows import Span
from airquilt.core.times import iso, iso_or_none, now_ms
from airquilt.store import Store, alerts, hours, network, overlays, results
from airquilt.store.alerts import Clue
from airquilt.store.compaction import compact
from airquilt.store.overlays import Verdict
from airquilt_agent.protocol.errors import InputError
from airquilt_agent.protocol.quantities import QUANTITIES

VERDICT_COLUMNS = ("id", "node", "verdict", "quantity", "from", "to", "made", "note")
FAULT = "fault"


class Finding(Struct):
    """A sensor fault or an unconfirmed episode, with the operator's `answer` if there is one."""

    node: str
    site: str
    quantities: list[str]
    kind: str
    start_ms: int
    end_ms: int
    ongoing: bool
    evidence: str = ""
    answer: Literal["real", "fault"] | None = None
    clues: list[Clue] = []


class Episode(Finding):
    """A finding as it is stored. `spells` are the start and end of each part of one that comes back daily."""

    deployment: int = 0
    hours: int = 0
    spells: list[tuple[int, int]] = []
    description: str = ""
    lasting: bool = False


class Faults(results.Result):
    """The episodes of the weeks up to `hour_ms`. Their evidence tells times in `timezone`."""

    kind = "faults"
    hour_ms: int
    episodes: list[Episode]
    timezone: str | None = None


def pass_verdict(
    store: Store,
    name: str,
    quantities: Sequence[str],
    start_ms: int,
    end_ms: int,
    *,
    good: bool,
    note: str = "",
) -> list[int]:
    """One record for each quantity, or one for all. Return their numbers."""
    node = network.get_node(store, name)
    if {*quantities} - {*QUANTITIES}:
        compact(store)  # A board's own quantity may be new.
    given = hours.quantities_of(store, node.id)
    if unknown := [
        quantity for quantity in quantities if quantity not in given and quantity not in QUANTITIES
    ]:
        raise InputError(
            f"{name} has no readings of {unknown[0]}; it has {', '.join(sorted(given)) or 'none yet'}"
        )
    with store.writing():
        return [
            overlays.add_verdict(
                store, name, quantity, start_ms, end_ms, good=good, note=note, now_ms=now_ms()
            )
            for quantity in quantities or [""]
        ]


def cause_of(episode: Episode) -> str:
    """That of its alert."""
    return UNCONFIRMED if episode.kind == UNCONFIRMED else FAULT


def answers(ruling: Verdict, episode: Episode) -> bool:
    """Whether the ruling covers the episode's last hour."""
    return bool(
        (ruling.node, ruling.answers) == (episode.node, family_of(episode.kind))
        and sensor_of(ruling.quantity) in map(sensor_of, episode.quantities)
        and ruling.start_ms < episode.end_ms <= ruling.end_ms
    )


def episodes(store: Store) -> list[Episode]:
    """Those of the recent weeks, each with the operator's `answer`."""
    found, rulings = results.load(store, Faults), defaultdict(list)
    for verdict in overlays.verdicts(store):
        rulings[verdict.node].append(verdict)
    listed = []
    for episode in found.episodes if found else ():
        ruling = next((each for each in reversed(rulings[episode.node]) if answers(each, episode)), None)
        listed.append(replace(episode, answer=ruling and ("real" if ruling.good else FAULT)))
    return listed


def findings(store: Store) -> list[Finding]:
    """The episodes as `airquilt faults` and the API give them."""
    return [Finding(*astuple(episode)[: len(Finding.__struct_fields__)]) for episode in episodes(store)]


def answer_alert(store: Store, number: int, *, real: bool, note: str = "") -> list[int]:
    """Rule on each episode behind an alert, until it ends. Return the rulings' numbers, the same if said twice."""
    with store.writing():
        alert = alerts.get_alert(store, number)
        if alert.cause not in (UNCONFIRMED, FAULT):
            raise InputError(
                f"alert {number} asks no question; only those of a fault or of unconfirmed air do"
            )
        start_ms, end_ms, quantities = alert.start_ms, alert.evidence["end_ms"], alert.evidence["quantities"]
        behind = [
            episode
            for episode in episodes(store)
            if (episode.node, cause_of(episode)) == (alert.node, alert.cause)
            and {*episode.quantities} & {*quantities}
            and episode.start_ms < end_ms
            and start_ms < episode.end_ms
            and (episode.ongoing or alert.closed_ms is not None)
        ] or [
            Episode(alert.node, "", quantities, alert.evidence["kinds"][0], start_ms, end_ms, ongoing=False)
        ]
        if not (behind := [episode for episode in behind if episode.kind != TWIN]):
            raise InputError(
                f"two instruments of {alert.node} disagree, so one is wrong; if you know which is right, "
                "pick its channel with `airquilt node use`"
            )
        made_ms = now_ms()
        return [number for episode in behind for number in _rule(store, episode, real, note, made_ms)]


def _rule(store: Store, episode: Episode, real: bool, note: str, made_ms: int) -> Iterator[int]:
    """For every quantity of the episode's sensors, since the other particle sizes may join it later."""
    sensors = {sensor_of(quantity) for quantity in episode.quantities}
    given = hours.quantities_of(store, network.get_node(store, episode.node).id)
    quantities = sorted({*episode.quantities, *(name for name in given if sensor_of(name) in sensors)})
    while standing := [each for each in overlays.verdicts(store) if answers(each, episode)]:
        if standing[-1].good == real:
            yield from (each.id for each in standing)
            return
        overlays.undo_verdict(store, standing[-1].id, now_ms=made_ms)
    # The sound hours between two spells of a fault stay in use.
    spells = (not real and episode.spells) or [(episode.start_ms, episode.end_ms)]
    for (start_ms, end_ms), quantity in product(spells, quantities):
        yield overlays.add_verdict(
            store,
            episode.node,
            quantity,
            start_ms,
            end_ms,
            good=real,
            note=note,
            answers=family_of(episode.kind),
            lasting=episode.ongoing and end_ms == episode.end_ms,
            now_ms=made_ms,
        )


class VerdictRow(Span):
    """One that holds `until_it_ends` answers an alert, for as long as that episode goes on."""

    id: int
    node: str
    verdict: Literal["excluded", "restored"]
    quantity: str | None
    made: str
    note: str
    until_it_ends: bool


def verdict_rows(store: Store) -> list[VerdictRow]:
    return [
        {
            "id": verdict.id,
            "node": verdict.node,
            "verdict": "restored" if verdict.good else "excluded",
            "quantity": verdict.quantity or None,
            "from": iso_or_none(verdict.start_ms),
            "to": None if verdict.lasting else iso_or_none(verdict.end_ms),
            "made": iso(verdict.made_ms),
            "note": verdict.note,
            "until_it_ends": verdict.lasting,
        }
        for verdict in overlays.verdicts(store)
    ]
