"""Tries a plan without saving it."""

from collections.abc import Callable
from typing import TypedDict

from airquilt.services.analysis_input import AnalysisInput
from airquilt.services.placement.advice import Draft
from airquilt.services.placement.in_force import advice_in_force
from airquilt.services.placement.plan import Plan
from airquilt.services.placement.planning_input import load_planning_input, recent_input
from airquilt.services.placement.uncertainty import Uncertainty, before_and_after
from airquilt.store import Store
from airquilt.store.results import Placement


class PlanTrial(TypedDict):
    plan: Plan
    advice: Placement
    uncertainty: Uncertainty | None


def draft_of(store: Store, recent: AnalysisInput, plan: Plan) -> Draft:
    return Draft(load_planning_input(store, recent, plan), plan, advice_in_force(store))


def try_plan(store: Store, plan: Plan, say: Callable[[str], None]) -> PlanTrial:
    say("Reading the record.")
    recent = recent_input(store)
    say(f"Ranking sites by {plan.method}.")
    draft = draft_of(store, recent, plan)
    say("Trying how sure each site is.")
    advice = draft.finished()
    say("Mapping the uncertainty that they would leave.")
    return {"plan": plan, "advice": advice, "uncertainty": before_and_after(draft)}
