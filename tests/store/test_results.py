import json

import numpy as np

from airquilt.analysis.model import Floats
from airquilt.quality.verdicts import Faults
from airquilt.services.results import SiteIndices
from airquilt.store import renaming, results
from records import enrol


class Profile(results.Result):
    kind = "profile"
    name: str
    nodes: list[str]
    values: Floats

    @property
    def variant(self):
        return self.name


class OtherProfile(Profile):
    kind = "profiles"


def test_results_replace_only_those_of_their_own_kind(store):
    values = np.array([[1.5, np.nan]])
    results.save(store, Profile("a", [], values), Profile("b c", [], values), OtherProfile("a", [], values))
    assert results.variants(store, Profile) == ["a", "b c"]
    results.save(store, Profile("d", [], 2 * values), replacing=Profile)
    assert (results.variants(store, Profile), results.variants(store, OtherProfile)) == (["d"], ["a"])
    assert results.load(store, Profile, "a") is None
    np.testing.assert_array_equal(results.load(store, Profile, "d").values, 2 * values)


def test_a_result_follows_a_name_in_any_script(store):
    enrol(store, "szkoła")
    results.save(store, Profile("a", ["szkoła", "gate"], np.ones(2)))
    renaming.rename(store, "szkoła", "学校")
    found = results.load(store, Profile, "a")
    assert (found.nodes, found.values.tolist()) == (["学校", "gate"], [1, 1])


def test_the_results_that_an_upgrade_keeps_load_as_the_released_version_wrote_them(store):
    place = {"node": "a", "site": "a"}
    index = place | {"indoor": False, "aqi": 60, "category": "Moderate", "dominant": "pm25", "partial": False}
    episode = place | {"quantities": ["no2"], "kind": "stuck", "start_ms": 0, "end_ms": 9, "ongoing": True}
    bodies = {
        "sites": {"hour_ms": 0, "standard": "us-epa-2024", "deployments": {"7": index}},
        "faults": {"hour_ms": 0, "episodes": [episode | {"evidence": "Stuck."}]},
    }
    with store.writing() as sql:
        for kind, body in bodies.items():
            sql.execute("INSERT INTO results VALUES (?, 0, ?, NULL)", (kind, json.dumps(body)))
    assert results.load(store, SiteIndices).deployments[7].aqi == 60
    assert results.load(store, Faults).episodes[0].evidence == "Stuck."
