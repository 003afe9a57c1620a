"""Being a reference is a property of the instrument."""

import pytest

from airquilt.core.times import FOREVER_MS
from airquilt.intake.files import import_file, undo_import
from airquilt.store import Store, hours, network
from airquilt.store.network import Site
from old_stores import old_store

pytestmark = pytest.mark.parametrize("database", ["sqlite", "postgresql"], indirect=True)


def references(store):
    """As analysis sees them: each deployment's node and site."""
    deployments = network.deployments(store)
    marks = hours.as_sites([d.site for d in deployments], [str(d.id) for d in deployments]).reference
    return {(d.node, d.site.name) for d, mark in zip(deployments, marks, strict=True) if mark}


def test_it_goes_with_the_instrument_and_never_with_the_place(rig, store):
    rig.enrol("analyser", "--reference", "--since", "2026-01-01")
    rig.enrol("cheap", "--since", "2026-01-01")
    rig.cli("node", "move", "cheap", "--site", "analyser", "--at", "2026-02-01")
    assert not rig.node("cheap")["reference"]
    assert [row["reference"] for row in rig.rows("site", "list")] == [True, False]
    rig.cli("node", "move", "analyser", "--lat", 50, "--lon", 20, "--at", "2026-03-01")
    rig.cli("node", "swap", "analyser", "new", "--at", "2026-04-01")
    assert references(store) == {("analyser", "analyser"), ("analyser", "analyser-2")}


def test_site_set_marks_the_one_instrument_there(rig, store):
    rig.enrol("a")
    rig.cli("site", "set", "a", "--reference")
    rig.cli("node", "add", "guest", "--site", "a")
    rig.cli("site", "set", "a", "--lat", 50.1, "--reference")
    assert references(store) == {("a", "a")}
    rig.cli("site", "set", "a", "--low-cost")
    assert "which is the reference with `airquilt node set`" in rig.cli(
        "site", "set", "a", "--reference", fails=True
    )
    rig.cli("node", "set", "guest", "--reference")
    assert references(store) == {("guest", "a")}


def test_an_imported_reference_joins_a_low_cost_node_at_its_site(rig, store, tmp_path):
    rig.cli("node", "add", "cheap", "--site", "park")
    (file := tmp_path / "city.csv").write_text("time,station,pm25\n2022-01-08T00:00Z,park,3\n")
    report = import_file(store, file, stations=[Site("park", 50, 20, reference=True)], period_s=3600)
    assert references(store) == {("park", "park")}
    undo_import(store, report["number"])
    assert network.sites(store) == [Site("park")]


def test_a_store_of_the_second_format_tells_references_from_their_guests(tmp_path, database):
    deployments = [  # In the order in which they were entered.
        ("analyser", "CITY", 0, 50),
        ("cheap", "roof", 0, 10),
        ("cheap", "CITY", 10, 20),
        ("cheap", "CHEAP-2", 20, FOREVER_MS),  # The page carried the mark along.
        ("enrolled as a guest", "CITY", -5, FOREVER_MS),
        ("van", "DEPOT", 0, 10),
        ("van", "street", 10, 20),
        ("van", "CITY", 20, 30),
        ("old", "HILL", 0, 10),
        ("its successor", "HILL", 10, 20),
        ("late guest", "yard", 0, 30),
        ("late guest", "HILL", 30, FOREVER_MS),
        ("from the bench", "bench", 0, 5),
        ("from the bench", "PARK", 5, FOREVER_MS),
    ]
    nodes, sites = ([*dict.fromkeys(deployment[at] for deployment in deployments)] for at in (0, 1))
    with old_store(tmp_path / "data", database, 2) as add:
        add("nodes", "name, added_ms", [(name, 0) for name in nodes])
        places = [
            (name, 50.0, 20.0, int(name.isupper()), int(name == "bench"), '{"height": 2}') for name in sites
        ]
        add("sites", "name, lat, lon, reference, indoor, features", places)
        rows = [
            (nodes.index(node) + 1, sites.index(site) + 1, *period) for node, site, *period in deployments
        ]
        add("deployments", "node, site, start_ms, end_ms", rows)
    with Store(tmp_path / "data") as store:
        marked = {node.name for node in network.nodes(store) if node.reference}
        assert marked == {"analyser", "van", "old", "its successor", "from the bench"}
        assert sorted(
            (d.node, d.site.name, d.start_ms, d.end_ms) for d in network.deployments(store)
        ) == sorted(deployments)
        assert network.get_site(store, "bench") == Site("bench", 50, 20, True, True, {"height": 2})
