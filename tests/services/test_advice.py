import numpy as np
import pytest

from airquilt.analysis.model import NotEnoughData, Sites
from airquilt.analysis.placement import place
from airquilt.intake.files import undo_import
from airquilt.services.placement import advice
from airquilt.services.placement.plan import Plan, as_places
from airquilt.store import results
from airquilt_agent.protocol.errors import InputError
from airquilt_sim.city import City
from records import START, store_cube


def test_advice_is_withdrawn_once_when_its_import_is_undone(store):
    city = City(1)
    store_cube(store, city.history(city.sites(4), 3600 * START, 6))
    assert advice.renew(store, advice.input_for_planning(store))["sites"]
    undo_import(store, 1)
    after = []
    for _ in range(2):
        with pytest.raises(NotEnoughData):
            advice.renew(store, advice.input_for_planning(store))
        after.append(results.latest_advice(store))
    assert after[0] == after[1]
    assert (after[0].body["sites"], after[0].body["moves"]) == ([], [])


def test_a_plan_and_python_give_the_same_advice_by_default(store):
    city = City(1)
    store_cube(store, city.history(city.sites(6), 3600 * START, 24))
    inputs, candidates = advice.input_for_planning(store), City(1).sites(40).select(slice(6, None))
    plan = Plan(quantities=["pm25"], candidates=as_places(candidates, "posts"))
    advised, picks = advice.advise(inputs, plan)["sites"], place(inputs.cube, "pm25", candidates, plan.count)
    assert [site["site"] for site in advised] == [pick.site for pick in picks]
    assert [site["gain"] for site in advised] == pytest.approx([pick.gain for pick in picks], abs=1e-5)


def test_placement_takes_as_many_candidates_as_a_plan_does():
    city = City(1)
    cube = city.history(city.sites(4), 3600 * START, 6)
    most = Plan.model_json_schema()["properties"]["candidates"]["maxItems"]
    lat, lon = np.random.default_rng(0).normal([cube.sites.lat[0], cube.sites.lon[0]], 0.02, (most + 1, 2)).T
    too_many = Sites([f"c{number}" for number in range(most + 1)], lat, lon)
    assert len(place(cube, "pm25", too_many.select(slice(most)), 1, targets=cube.sites)) == 1
    with pytest.raises(InputError, match=f"thin them to {most:,}"):
        place(cube, "pm25", too_many, 1)
