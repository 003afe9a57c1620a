"""A decision records that an advised site was installed or rejected. It outlasts the plan that advised it."""

from collections.abc import Iterator
from itertools import accumulate
from typing import Literal

import msgspec
import numpy as np
from pydantic import Field

from airquilt.analysis.geometry import distances_km
from airquilt.analysis.model import Sites
from airquilt.analysis.placement.parameters import MAX_PICKS
from airquilt.services.placement.plan import is_saved, load_plan, save_plan
from airquilt.services.requests import Ask, Name, Note
from airquilt.store import Store, activity, network, results
from airquilt.store.network import NotFound
from airquilt.store.results import AdvisedPlace, NearbySite, Placement
from airquilt.store.staleness import changed
from airquilt_agent.protocol.errors import InputError

DECISIONS = "site decisions"
ON_SITE_KM = 0.1  # A sensor this near to an advised site stands on it: a phone's fix, and the next pole.

State = Literal["installed", "rejected"]


class Outcome(msgspec.Struct):
    """What came of an installed site, from `hours` of its readings up to `day`. `means` are by quantity."""

    day: int
    hours: int
    gain: float | None
    means: dict[str, float]


class Decision(msgspec.Struct):
    """`gain` and `chance` are what was promised. `occupied` says that a sensor has stood on the site.

    `counted` says that it was taken off the saved plan's count and budget. `stays` is the node whose move here
    was rejected.
    """

    site: str
    lat: float
    lon: float
    state: State
    decided_ms: int
    note: str
    goal: str
    quantities: list[str]
    limits: dict[str, float]
    gain: float
    chance: float | None
    cost: float | None
    counted: bool = False
    occupied: bool = False
    outcome: Outcome | None = None
    stays: str = ""


class OneSite(Ask):
    site: str = Field(min_length=1, max_length=200, description="An advised site's name.")


class Decide(OneSite):
    state: State
    note: Note = ""
    node: Name | None = Field(
        default=None, description="The node that was installed, if it stands elsewhere."
    )


def load_decisions(store: Store) -> list[Decision]:
    return msgspec.convert(store.get(DECISIONS, []), list[Decision])


def save_decisions(store: Store, decisions: list[Decision]) -> None:
    store.put(DECISIONS, msgspec.to_builtins(decisions))


def positions(decisions: list[Decision]) -> Sites:
    return Sites([each.site for each in decisions], [d.lat for d in decisions], [d.lon for d in decisions])


def decide(store: Store, asked: Decide, *, now_ms: int) -> Decision:
    """Record a decision on an advised site, a move's, or one that would do as well, and take it out of the advice."""
    with store.writing():
        decisions, latest = load_decisions(store), results.latest_advice(store)
        if earlier := next((each for each in decisions if each.site == asked.site), None):
            if earlier.state != asked.state:
                raise InputError(f"'{asked.site}' is marked as {earlier.state}; undo that first")
            return earlier
        if latest is None or (found := _find(latest.body, asked.site)) is None:
            raise NotFound(f"'{asked.site}' is not in the advice in force; give a site's name from there")
        advice, (pick, place) = latest.body, found
        mover = next((move["node"] for move in advice["moves"] if move is pick), "")
        if mover and asked.state == "installed":
            raise InputError(
                f"'{asked.site}' is advised for a move; record it by moving the node {mover} there"
            )
        details = advice.get("details", {}).get(pick["site"])
        lat, lon = _position_of(store, asked.node, now_ms) if asked.node else (place["lat"], place["lon"])
        decision = Decision(
            asked.site,
            lat,
            lon,
            asked.state,
            now_ms,
            asked.note,
            advice.get("goal", "map"),
            advice["quantities"],
            advice.get("limits", {}),
            pick["gain"],
            details["chance"] if details else None,
            place["cost"],
            stays=mover,
        )
        if asked.state == "installed" and is_saved(store) and load_plan(store).count:
            decision.counted = True
            _spend(store, decision, 1)
        save_decisions(store, [*decisions, decision])
        if asked.state == "installed" or asked.site == pick["site"]:
            advice = _without(advice, pick["site"])
        for each in advice.get("details", {}).values():
            each["alternatives"] = [other for other in each["alternatives"] if other["site"] != asked.site]
        results.add_advice(store, advice, now_ms=now_ms)
        changed(store)
        activity.note(store, f"Marked the advised site {asked.site} as {asked.state}. {asked.note}".strip())
        return decision


def undo(store: Store, asked: OneSite) -> None:
    """Forget that a site was installed or rejected, so that it can be advised again."""
    with store.writing():
        decisions = load_decisions(store)
        if (decision := next((each for each in decisions if each.site == asked.site), None)) is None:
            raise NotFound(f"'{asked.site}' is marked neither as installed nor as rejected; check its name")
        if decision.counted:
            _spend(store, decision, -1)
        save_decisions(store, [each for each in decisions if each is not decision])
        activity.note(store, f"Took back that the advised site {asked.site} was {decision.state}.")
        changed(store)


def notice_installed(store: Store, sensors: Sites, *, now_ms: int) -> None:
    """Mark as installed each advised site that one of these `sensors` has come to stand on."""
    if not len(sensors):
        return
    with store.writing():
        latest = results.latest_advice(store)
        for site in _newly_occupied(latest.body, sensors) if latest else ():
            decide(store, Decide(site=site, state="installed"), now_ms=now_ms)
        decisions = load_decisions(store)
        waiting = [each for each in decisions if each.state == "installed" and not each.occupied]
        arrived = np.flatnonzero(distances_km(positions(waiting), sensors).min(axis=1) <= ON_SITE_KM)
        for row in arrived:
            waiting[row].occupied = True
        if len(arrived):
            save_decisions(store, decisions)


def _newly_occupied(advice: Placement, sensors: Sites) -> Iterator[str]:
    for pick in advice["sites"]:
        places, details = _places(advice, pick), advice.get("details", {}).get(pick["site"])
        sites = Sites([p["site"] for p in places], [p["lat"] for p in places], [p["lon"] for p in places])
        km = distances_km(sites, sensors)
        # A site may have been advised beside a sensor that was there already. A new one is nearer than that.
        was_m = details["nearest_sensor_m"] if details else None
        away_km = km[:, 1000 * km[0] < (np.inf if was_m is None else was_m - 1)].min(axis=1, initial=np.inf)
        if away_km.min() <= ON_SITE_KM:
            yield sites.ids[int(away_km.argmin())]


def _places(advice: Placement, pick: AdvisedPlace) -> list[NearbySite]:
    """Return an advised site itself, and then those that would do as well."""
    details = advice.get("details", {}).get(pick["site"])
    cost = details["cost"] if details else None
    own = NearbySite(site=pick["site"], lat=pick["lat"], lon=pick["lon"], distance_m=0, cost=cost)
    return [own, *(details["alternatives"] if details else ())]


def _find(advice: Placement, site: str) -> tuple[AdvisedPlace, NearbySite] | None:
    advised: list[AdvisedPlace] = [*advice["sites"], *advice["moves"]]
    pairs = ((pick, place) for pick in advised for place in _places(advice, pick))
    return next((pair for pair in pairs if pair[1]["site"] == site), None)


def _position_of(store: Store, name: str, now_ms: int) -> tuple[float, float]:
    for deployment in network.deployments(store, network.get_node(store, name).id):
        site = deployment.site
        if deployment.end_ms > now_ms and site.lat is not None and site.lon is not None:
            return site.lat, site.lon
    raise InputError(f"{name} has no position; move it to where it stands first")


def _spend(store: Store, decision: Decision, sensors: int) -> None:
    """Take these sensors off the saved plan's count and budget, or with -1 give one back."""
    plan = load_plan(store)
    if plan.budget is None or plan.count < MAX_PICKS:  # The most stands for as many as the budget buys.
        plan.count -= sensors
    if plan.budget is not None:
        plan.budget = max(plan.budget - sensors * (decision.cost or 0), 0)
    save_plan(store, plan)


def _without(advice: Placement, site: str) -> Placement:
    """The notes and the co-location spoke of the whole plan, so they go too, until it is made again."""
    kept = [pick for pick in advice["sites"] if pick["site"] != site]
    totals = accumulate(pick["gain"] for pick in kept)
    return advice | {
        "moves": [move for move in advice["moves"] if move["site"] != site],
        "notes": [],
        "colocation": None,
        "sites": [
            pick | {"rank": rank, "total_gain": round(total, 5)}
            for rank, (pick, total) in enumerate(zip(kept, totals, strict=True), 1)
        ],
        "details": {name: each for name, each in advice.get("details", {}).items() if name != site},
    }
