"""This module measures what came of each installed site, to show beside what was promised."""

from contextlib import suppress
from typing import Literal, TypedDict

import numpy as np

from airquilt.analysis.geometry import distances_km
from airquilt.analysis.model import Cube
from airquilt.analysis.placement.domain import Targets, targets_of
from airquilt.analysis.placement.realised import realised_gain
from airquilt.analysis.placement.reasons import percent, quantity_name, with_unit
from airquilt.analysis.placement.terms import Terms
from airquilt.core.times import iso
from airquilt.services.analysis_input import AnalysisInput
from airquilt.services.placement.decisions import (
    ON_SITE_KM,
    Decision,
    Outcome,
    load_decisions,
    positions,
    save_decisions,
)
from airquilt.services.placement.domain import planning_domain
from airquilt.services.placement.plan import load_plan
from airquilt.services.placement.planning_input import load_planning_input
from airquilt.store import Store
from airquilt_agent.protocol.errors import InputError

FEWEST_HOURS = 72
FINAL_HOURS = 21 * 24  # The outcome is renewed daily until it rests on this many.


class DecisionRow(TypedDict):
    """Gains are shares of the map's RMS error. `came` is a rough estimate, and None until three days are read."""

    site: str
    state: Literal["installed", "rejected"]
    time: str
    lat: float
    lon: float
    promised: float
    came: float | None
    hours: int
    cost: float | None
    outcome: str
    note: str


def follow_up(store: Store, recent: AnalysisInput) -> None:
    """Measure each installed site against the map without it, and without those that were installed later."""
    installed = [each for each in load_decisions(store) if each.state == "installed"]
    cube, day = recent.cube, recent.last // 24
    if not installed or not len(cube.times):
        return
    hours_read = np.isfinite(cube.values).any(axis=1).sum(axis=0)
    away_km = np.nan_to_num(distances_km(positions(installed), cube.sites), nan=np.inf)
    away_km[:, cube.sites.indoor | (hours_read == 0)] = np.inf
    station = np.where(away_km.min(axis=1) <= ON_SITE_KM, away_km.argmin(axis=1), -1)
    outcomes: dict[str, Outcome] = {}
    targets: dict[str, Targets | None] = {}
    for turn, (decision, column) in enumerate(zip(installed, station.tolist(), strict=True)):
        old = decision.outcome
        if (
            column < 0
            or hours_read[column] < FEWEST_HOURS
            or (old and (old.day == day or old.hours >= FINAL_HOURS))
        ):
            continue
        if decision.goal not in targets:
            targets[decision.goal] = _targets(store, recent, decision.goal)
        kept = np.union1d(np.setdiff1d(np.arange(len(cube.sites)), station[turn:]), [column])
        names = [name for name in decision.quantities if name in cube.quantities]
        read = {name: recent.in_use(name)[:, column] for name in names}
        outcomes[decision.site] = Outcome(
            day,
            int(hours_read[column]),
            _gain(cube.select(sites=kept), names, int(np.searchsorted(kept, column)), targets[decision.goal]),
            {name: float(np.nanmean(values)) for name, values in read.items() if np.isfinite(values).any()},
        )
    if outcomes:
        with store.writing():
            decisions = load_decisions(store)
            for decision in decisions:
                decision.outcome = outcomes.get(decision.site, decision.outcome)
            save_decisions(store, decisions)


def _targets(store: Store, recent: AnalysisInput, goal: str) -> Targets | None:
    """Return the saved plan's targets under this goal, or None if it can have none, as without districts."""
    plan = load_plan(store).model_copy(update={"goal": goal})
    with suppress(InputError):
        inputs = load_planning_input(store, recent, plan)
        domain = planning_domain(inputs, plan)
        terms = Terms(goal=goal, targets=domain.targets, weights=domain.weights, districts=domain.districts)
        return targets_of(inputs.cube.sites, domain.candidates, terms, plan.count)
    return None


def _gain(cube: Cube, quantities: list[str], station: int, targets: Targets | None) -> float | None:
    gains = [realised_gain(cube, name, station, targets) for name in quantities] if targets else []
    known = [gain for gain in gains if gain is not None]
    return round(float(np.mean(known)), 5) if known else None


def decision_rows(store: Store) -> list[DecisionRow]:
    """Return the decisions, newest first."""
    return list(map(decision_row, reversed(load_decisions(store))))


def decision_row(decision: Decision) -> DecisionRow:
    outcome = decision.outcome
    return {
        "site": decision.site,
        "state": decision.state,
        "time": iso(decision.decided_ms),
        "lat": decision.lat,
        "lon": decision.lon,
        "promised": decision.gain,
        "came": outcome.gain if outcome else None,
        "hours": outcome.hours if outcome else 0,
        "cost": decision.cost,
        "outcome": _in_words(decision),
        "note": decision.note,
    }


def _in_words(decision: Decision) -> str:
    if decision.state == "rejected":
        stays = f", and {decision.stays} will not be advised to move" if decision.stays else ""
        return f"It will not be advised again{stays}."
    if (outcome := decision.outcome) is None:
        return (
            "Waiting for three days of readings." if decision.occupied else "Waiting for a node at the site."
        )
    days = f"In {outcome.hours // 24} days"
    if means := [
        f"{quantity_name(name)} averaged {with_unit(outcome.means[name], name)}, "
        f"{'over' if outcome.means[name] > limit else 'within'} the limit of {limit:.3g}"
        for name, limit in decision.limits.items()
        if name in outcome.means
    ]:
        return f"{days}, {'; '.join(means)}. The chance of a find was put at {decision.chance or 0:.0%}."
    if outcome.gain is None:
        return "Its gain cannot be measured from the readings that there are."
    return (
        f"{days} it cut the error by about {percent(outcome.gain)}, where {percent(decision.gain)} was promised. "
        "This is a rough figure, since the true air is not known."
    )
