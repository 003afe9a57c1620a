"""Notes say what a piece of advice rests on, which columns it used, and what held it back."""

from collections import defaultdict

import numpy as np

from airquilt.analysis.clusters import clusters
from airquilt.analysis.landuse import FEATURES
from airquilt.analysis.placement import features
from airquilt.analysis.placement.selection import Selection
from airquilt.formats.wording import count, listed
from airquilt.services.placement.plan import Plan
from airquilt.services.placement.planning_input import PlanningInput

MOST_NAMED = 12
UNLIKELY = 0.1
AXES = ("north and south", "north-east and south-west", "east and west", "north-west and south-east")
TERMS = {
    features.REQUIRED: "Used to name the sites that must be picked",
    features.FORBIDDEN: "Used to name the sites that must not be picked",
    features.COST: "Used as each site's cost",
}


def describe(inputs: PlanningInput, plan: Plan, selection: Selection) -> list[str]:
    return [*_shortfall(selection, plan), *_evidence(inputs, selection), *_columns(inputs, plan)]


def no_room(selection: Selection, plan: Plan) -> str:
    if plan.budget is not None and (cheapest := selection.offer.costs.min()) > plan.budget:
        return f"the budget of {plan.budget:,.10g} buys no site, since the cheapest costs {cheapest:,.10g}; raise it"
    return f"a spacing of {plan.spacing_m:,.10g} m leaves no room for a sensor; choose a smaller one"


def _shortfall(selection: Selection, plan: Plan) -> list[str]:
    design, placed = selection.design, len(selection.picks)
    if plan.budget is not None:
        spent = (
            f"These sites cost {plan.budget - design.money_left():,.10g} of the budget of {plan.budget:,.10g}"
        )
        return [f"{spent}, which would buy more than {placed}." if design.free().any() else f"{spent}."]
    if placed == plan.count:
        return []
    if placed == len(design.candidates):
        return [f"There are candidates for only {placed} of the {plan.count} sensors."]
    return [f"The spacing leaves room for only {placed} of the {plan.count} sensors."]


def _evidence(inputs: PlanningInput, selection: Selection) -> list[str]:
    design, wind = selection.design, inputs.wind
    read = np.any([model.reporting for model in design.models.values()], axis=0).sum()
    land = ", and on land use" if set(FEATURES) & set(design.candidates.features) else ""
    found = [
        f"It rests on {inputs.span}, from {count(read, 'site')}{land}."
        if read
        else f"With no readings yet, it rests on what is usual in a town{land}."
    ]
    if (towns := len(clusters(design.cube.sites))) > 1:
        found.append(
            f"The stations form {towns} separate clusters, and each is planned from its own readings."
        )
    if selection.chances[0] is not None and max(chance or 0 for chance in selection.chances) < UNLIKELY:
        found.append(
            "No new place is likely to be over the limit, so another goal would use the sensors better."
        )
    if wind:
        axis = f"The wind blows mostly between {AXES[round(wind.bearing / 45) % len(AXES)]}"
        followed = any(model.follows_wind for model in design.models.values())
        found.append(
            f"{axis}, so a sensor is taken to see further that way."
            if followed
            else f"{axis}, but the readings show no such pattern, so it is left out."
        )
    return found


def _columns(inputs: PlanningInput, plan: Plan) -> list[str]:
    """Say of each column of the candidates and the targets how it was used, or why not."""
    by_use = defaultdict(list)
    for places, terms in (plan.candidates, TERMS), (plan.targets, {}):
        for column in dict.fromkeys(name for place in places for name in place.features):
            unused = features.why_unused(column, inputs.cube.sites)
            use = f"Not used, since {unused}" if unused else "Used to tell kinds of place apart"
            if column == plan.weight_column and (places is plan.targets or not plan.targets):
                use = "Used to weigh the places"
            by_use[terms.get(column, use)].append(f"'{column}'")
    return [f"{use}: {listed([*dict.fromkeys(columns)], MOST_NAMED)}." for use, columns in by_use.items()]
