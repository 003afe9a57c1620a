"""Tries a plan without saving it."""

from collections.abc import Callable
from typing import Any, TypedDict

from airquilt.services.placement.advice import advice_in_force, advise, input_for_planning
from airquilt.services.placement.plan import Plan
from airquilt.services.placement.uncertainty import Uncertainty, before_and_after
from airquilt.store import Store
from airquilt.store.results import Placement


class PlanTrial(TypedDict):
    """`plan` has the fields of the plan that differ from the defaults."""

    plan: dict[str, Any]
    advice: Placement
    uncertainty: Uncertainty | None


def try_plan(store: Store, plan: Plan, say: Callable[[str], None]) -> PlanTrial:
    say("Reading the recent weeks.")
    inputs = input_for_planning(store)
    say(f"Ranking sites by {plan.method}.")
    found = advise(inputs, plan, advice_in_force(store))
    say("Mapping the uncertainty that they would leave.")
    uncertainty = before_and_after(inputs, plan, found)
    return {"plan": plan.model_dump(exclude_defaults=True), "advice": found, "uncertainty": uncertainty}
