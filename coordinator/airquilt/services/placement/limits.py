"""This module finds the long-term means that the goal `limit` looks for."""

import numpy as np

from airquilt.analysis.limits import LIMIT_SETS, LimitSet
from airquilt.analysis.placement.long_term import station_means
from airquilt.services.placement.plan import Plan
from airquilt.services.placement.planning_input import PlanningInput
from airquilt_agent.protocol.errors import InputError

STRICTEST_FIRST = ("who-2021", "eu-2030", "eu-2008")


def limits_of(inputs: PlanningInput, plan: Plan) -> tuple[dict[str, float], list[str]]:
    """Return the limit of each planned quantity that has one, in µg/m³ for a pollutant, and notes on them."""
    cube = inputs.cube
    means = {name: station_means(cube, name) for name in cube.quantities}

    def yearly(limit_set: LimitSet) -> dict[str, float]:
        limits = {name: limit_set.limit(name, "year") for name in cube.quantities}
        reference_c = inputs.recent.settings.aqi.reference_c
        return {name: limit.micrograms(reference_c) for name, limit in limits.items() if limit}

    def mostly_over(limits: dict[str, float]) -> bool:
        return all(2 * (means[q] > limit).sum() > np.isfinite(means[q]).sum() for q, limit in limits.items())

    notes = []
    if isinstance(plan.limit, float):
        if len(cube.quantities) > 1:
            raise InputError(f"a limit of {plan.limit:g} suits one quantity; name one of {', '.join(means)}")
        limits = {cube.quantities[0]: plan.limit}
    else:
        sets = [LIMIT_SETS[name] for name in ([plan.limit] if plan.limit else STRICTEST_FIRST)]
        chosen = next((each for each in sets if not mostly_over(yearly(each))), sets[-1])
        limits = yearly(chosen)
        notes.append(f"For a yearly limit, it looks to {chosen.title}.")
    if limits and mostly_over(limits):
        notes.append(
            "Most stations are over the limit already, so a higher one would single out the worst places."
        )
    return limits, notes
