"""The advice in force is what the nodes hold. This module replaces it, by a new plan or by new evidence."""

from collections.abc import Sequence

from airquilt.analysis.model import NotEnoughData
from airquilt.core.times import DAY_MS, now_ms
from airquilt.formats.wording import count
from airquilt.services.analysis_input import AnalysisInput
from airquilt.services.placement.advice import Draft
from airquilt.services.placement.decisions import load_decisions, notice_installed, save_decisions
from airquilt.services.placement.follow_up import follow_up
from airquilt.services.placement.plan import Plan, load_plan, save_plan
from airquilt.services.placement.planning_input import from_feeds, load_planning_input, sites_of, standing
from airquilt.store import Store, activity, results
from airquilt.store.results import AdvisedMove, AdvisedSite, Placement
from airquilt_agent.protocol.errors import InputError

REPUBLISH_CHANGE = 0.25  # The same sites are advised anew when their gain has changed by this much,
REPUBLISH_DAYS = 7  # or after this long, so that their figures follow the readings.


def advice_in_force(store: Store) -> Placement | None:
    latest = results.latest_advice(store)
    return latest.body if latest else None


def _stands(store: Store, draft: Draft) -> bool:
    """Say whether the advice in force says as much already. One with no notes is left over from a decision."""

    def places(sites: Sequence[AdvisedSite], moves: Sequence[AdvisedMove]) -> tuple[object, ...]:
        return {(s["site"], s["lat"], s["lon"]) for s in sites}, {(m["node"], m["site"]) for m in moves}

    latest = results.latest_advice(store)
    if not latest or not latest.body.get("notes") or now_ms() - latest.made_ms > REPUBLISH_DAYS * DAY_MS:
        return False
    if (beside := latest.body.get("colocation")) and not (
        draft.colocation and draft.colocation["site"] == beside["site"]
    ):
        return False
    was, now = (sum(site["gain"] for site in each) for each in (latest.body["sites"], draft.sites))
    same = places(latest.body["sites"], latest.body["moves"]) == places(draft.sites, draft.moves)
    return same and abs(now - was) <= REPUBLISH_CHANGE * abs(was)


def take_stock(store: Store, recent: AnalysisInput) -> None:
    """Note the advised sites that one of our sensors has come to stand on, and measure what came of each."""
    theirs = from_feeds(store)
    ours = [each for each in standing(store, recent) if each.node not in theirs]
    notice_installed(store, sites_of(ours), now_ms=now_ms())
    follow_up(store, recent)


def renew(store: Store, recent: AnalysisInput) -> Placement | None:
    """Advise by the saved plan, and return the advice if it is new. Advice whose evidence is gone is withdrawn."""
    take_stock(store, recent)
    plan, old = load_plan(store), advice_in_force(store)
    inputs = load_planning_input(store, recent, plan)

    def put(advice: Placement) -> bool:
        with store.writing():  # The operator may have saved another plan, or decided on a site, meanwhile.
            if unchanged := (plan, inputs.decisions) == (load_plan(store), load_decisions(store)):
                results.add_advice(store, advice, now_ms=now_ms())
            return unchanged

    try:
        draft = Draft(inputs, plan, old)
    except NotEnoughData:
        if old and (old["sites"] or old["moves"]):  # Nodes keep advice until they get a newer one.
            put({"method": old["method"], "quantities": old["quantities"], "sites": [], "moves": []})
        raise
    if _stands(store, draft):
        return None
    found = draft.finished()
    return found if put(found) else None


def adopt(store: Store, plan: Plan, advice: Placement) -> None:
    """Make this the standing plan, and its advice the one in force."""
    with store.writing():
        decisions, advised = load_decisions(store), {site["site"] for site in advice["sites"]}
        named = advised | {move["site"] for move in advice["moves"]}
        if stale := next((each for each in decisions if each.site in named), None):
            raise InputError(f"'{stale.site}' has been {stale.state} since this plan was tried; try it again")
        if plan != load_plan(store):
            for decision in decisions:
                decision.counted = False
            save_decisions(store, decisions)
        save_plan(store, plan)
        activity.note(store, f"Saved a plan, and pushed its advice of {count(len(advised), 'site')}.")
        if advice != advice_in_force(store):
            results.add_advice(store, advice, now_ms=now_ms())
