import pytest

from airquilt.analysis.model import NotEnoughData
from airquilt.cycle import advice
from airquilt.importing import undo_import
from airquilt.store import results
from airquilt_sim.city import City
from records import START, store_cube


def test_advice_is_withdrawn_once_when_its_import_is_undone(store):
    city = City(1)
    store_cube(store, city.history(city.sites(4), 3600 * START, 6))
    assert advice.renew(store, advice.survey_for_planning(store))["sites"]
    undo_import(store, 1)
    after = []
    for _ in range(2):
        with pytest.raises(NotEnoughData):
            advice.renew(store, advice.survey_for_planning(store))
        after.append(results.latest_advice(store))
    assert after[0] == after[1]
    assert (after[0].body["sites"], after[0].body["moves"]) == ([], [])
