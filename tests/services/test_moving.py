"""Starts, moves and swaps: what looks like a slip is asked about, and what was wrong can be put right."""

import random
from contextlib import suppress
from itertools import pairwise

import pytest
from click.testing import CliRunner

from airquilt.cli.main import airquilt
from airquilt.core.times import FOREVER_MS, HOUR_MS, iso, parse_time
from airquilt.services.nodes import deploying
from airquilt.services.nodes.requests import Move, Redating, Swap
from airquilt.store import changes, network
from airquilt_agent.protocol.errors import InputError
from records import START, deliver, hourly
from terminal import typed

on_both_databases = pytest.mark.parametrize("database", ["sqlite", "postgresql"], indirect=True)


def hour(number):
    return iso((START + number) * HOUR_MS)


@pytest.fixture
def run(store):
    """Nodes `a` and `b` have four hours of readings each. Gives a command's messages."""

    def command(line, *, fails=False):
        result = CliRunner().invoke(
            airquilt, [*line.split(), "--data", str(store.folder)], catch_exceptions=False
        )
        assert bool(result.exit_code) == fails, result.output
        return result.stderr

    for name, lon, values in (("a", 20.0, [1, 2, 3, 4]), ("b", 20.1, [10, 20, 30, 40])):
        command(f"node add {name} --lat 50 --lon {lon} --since {hour(0)}")
        deliver(store, name, {"pm25": values})
    return command


def state(store):
    return [d[2:] for d in network.deployments(store)], network.sites(store), hourly(store, "pm25", 4)


@pytest.mark.parametrize(
    "slip",
    [
        f"node move a --lat 50.2 --lon 20 --at {hour(2)}",
        f"node move a --site b --indoor --reference --at {hour(1)} --yes",
        "node move a --lat 50.2 --lon 20 --at 2062-01-01",
        f"node swap a b --at {hour(2)} --yes",
        f"node swap a typo --at {hour(2)}",
        f"node since a {hour(2)}",
        f"node redate a {hour(3)}",
        "node set a --reference",
        "site set a --lat 50.3 --indoor --reference",
    ],
)
def test_a_change_is_undone_whole_and_only_once(run, store, slip):
    before = state(store)
    assert "`airquilt changes --undo 1` takes it back" in run(slip)
    assert state(store) != before
    run("changes --undo 1")
    assert state(store) == before
    assert "no change 1" in run("changes --undo 1", fails=True)


@on_both_databases
def test_the_choice_of_a_board_is_undone(run, store):
    deliver(store, "a", {"pm25": [7]}, channel="other")
    before = hourly(store, "pm25", 2)["a"]
    run("node use a pm25 other")
    assert hourly(store, "pm25", 2)["a"] == [7, None] != before
    run("changes --undo 1")
    assert hourly(store, "pm25", 2)["a"] == before


def test_a_change_that_another_builds_on_waits_for_it(run, store, rig):
    run(f"node move a --lat 50.2 --lon 20 --at {hour(1)}")
    run(f"node move b --lat 50.3 --lon 20 --at {hour(1)}")
    run(f"node move a --lat 50.4 --lon 20 --at {hour(2)}")
    assert [row["number"] for row in rig.rows("changes", "--node", "a")] == [3, 1]
    before = state(store)
    assert "undo the later change first" in run("changes --undo 1", fails=True)
    assert state(store) == before
    for number in (2, 3, 1):
        run(f"changes --undo {number}")
    assert hourly(store, "pm25", 4) == {"a": [1, 2, 3, 4], "b": [10, 20, 30, 40]}


@on_both_databases
def test_any_run_of_changes_keeps_a_node_in_one_place_and_is_undone_in_reverse(run, store):
    chance, now_ms, states = random.Random(14), (START + 20) * HOUR_MS, {}
    for _ in range(80):
        before, (one, other) = state(store), chance.sample("ab", 2)
        at_ms, place = (START + chance.randrange(40)) * HOUR_MS, {"lat": 50 + chance.random(), "lon": 20.0}
        of = {"node": one, "at": iso(at_ms)}
        with suppress(InputError):
            match chance.randrange(5):
                case 0:
                    change = deploying.move(store, Move(**of, **place), now_ms=now_ms)
                case 1:
                    change = deploying.move(store, Move(**of, site=other), now_ms=now_ms)
                case 2:
                    change = deploying.swap(store, Swap(**of, new=other, confirm=True), now_ms=now_ms)
                case 3:
                    change = deploying.redate(store, Redating(**of), now_ms=now_ms)
                case _:
                    change = deploying.start(store, one, since_ms=at_ms, now_ms=now_ms)
            states[change.number] = before
        for node in network.nodes(store):
            edges = [ms for d in network.deployments(store, node.id) for ms in (d.start_ms, d.end_ms)]
            assert all(earlier <= later for earlier, later in pairwise(edges))
    assert len(changes.listing(store)) > 25
    for change in changes.listing(store):
        changes.undo(store, change.number)
        deployments, *rest = state(store)
        assert (sorted(deployments, key=str), *rest) == (
            sorted(states[change.number][0], key=str),
            *states[change.number][1:],
        )


@on_both_databases
def test_a_wrong_date_is_corrected_for_both_nodes_of_a_swap(run, store, rig):
    run(f"node swap a b --at {hour(1)} --yes")
    assert "swap of a and b" in run(f"node redate b {hour(3)}")
    assert hourly(store, "pm25", 4) == {
        "a/a": [1, 2, 3, None],
        "a/b": [None, None, None, 40],
        "b": [10, 20, 30, None],
    }
    assert "past another start or move" in run(f"node redate a {hour(-1)}", fails=True)
    assert hour(3) in run(f"node redate b {hour(1)} --was {hour(2)}", fails=True)
    run(f"node redate b {hour(1)} --was {hour(0)}")
    assert [(row["site"], row["from"], row["to"]) for row in rig.rows("node", "history", "b")] == [
        ("b", hour(1), hour(3)),
        ("a", hour(3), None),
    ]


@pytest.mark.parametrize(
    "slip",
    [
        "node move a --lat 50.2 --lon 20 --at 2062-01-01",
        "node swap a c --at 2062-01-01",
        "node swap b a --at 2062-01-01 --yes",
        "node since a 2062-01-01",
    ],
)
def test_a_date_in_the_future_is_pointed_out_and_blocks_no_move(run, rig, slip):
    assert "in the future" in run(slip)
    run("node move a --lat 50.3 --lon 20 --site park")
    assert [(row["site"], row["to"]) for row in rig.rows("node", "history", "a")][-1] == ("park", None)
    assert "a-2" not in [row["station"] for row in rig.rows("site", "list")]


def test_a_swap_dated_in_the_future_can_be_made_again_today(run, rig):
    run("node swap a c --at 2062-01-01")
    run("node swap a c")
    assert (rig.node("a")["site"], rig.node("c")["site"]) == (None, "a")
    assert len(rig.rows("node", "history", "c")) == 1


def test_a_swap_asks_about_a_node_at_work_or_revoked_but_not_about_a_new_one(run, store):
    before = state(store)
    assert "b is working at b" in run("node swap a b", fails=True)
    assert state(store) == before
    run("node add old")
    run("node revoke old")
    assert "old is revoked" in run("node swap a old", fails=True)
    run("node add bench")
    deliver(store, "bench", {"pm25": [1]})
    assert "bench has left the site bench" in run("node swap a bench")


@pytest.mark.parametrize("command", ["node add c", "node move a", "site set a"])
@pytest.mark.parametrize(("place", "doubt"), [("0 --lon 0", "without a fix"), ("20 --lon 50", "swapped")])
def test_an_unlikely_position_is_taken_only_on_insisting(run, store, command, place, doubt):
    before = state(store)
    refusal = run(f"{command} --lat {place}", fails=True)
    assert (doubt in refusal, "--yes" in refusal, state(store)) == (True, True, before)
    run(f"{command} --lat {place} --yes")
    assert float(place.split()[0]) in [site.lat for site in network.sites(store)]


def test_a_file_of_nodes_is_checked_against_the_network(run, store, tmp_path):
    (file := tmp_path / "nodes.csv").write_text("name,lat,lon\nc,20,50\n")
    assert "swapped" in run(f"node add-many {file} --out {tmp_path}/out", fails=True)
    file.write_text("name,lat,lon,reference,height\nc,-33.9,151.2,1,2.5\n")
    run(f"node add-many {file} --out {tmp_path}/out")
    assert network.get_site(store, "c") == network.Site("c", -33.9, 151.2, True, False, {"height": 2.5})


def test_a_misspelt_driver_enrols_nothing(run, store):
    assert "use sds011" in run("node add c --board sds11:/dev/ttyUSB0", fails=True)
    assert not network.find_node(store, "c")


@pytest.mark.parametrize("command", ["node add c", "node move a"])
@on_both_databases
def test_marks_are_never_dropped_for_a_site_that_exists(run, rig, command):
    assert "The site b is outdoors" in run(f"{command} --site b --indoor --reference", fails=True)
    run(f"{command} --site b --indoor --reference --yes")
    row = rig.node(command[-1])
    assert (row["site"], row["indoor"], row["reference"], rig.node("b")["reference"]) == (
        "b",
        True,
        True,
        False,
    )
    run("node add d --site b")
    assert rig.node("d")["indoor"]


def test_a_person_is_asked_and_the_nodes_file_stays_clean(store, run):
    command = "node", "add", "c", "--lat", 20, "--lon", 50, "--data", store.folder
    status, shown, output = typed("", *command)
    assert (status, "swapped" in shown, output) == (1, True, "")
    status, _, output = typed("y", *command)
    assert (status, output.startswith("# An airquilt node")) == (0, True)


@pytest.mark.parametrize("then", ["move a --lat 50.2 --lon 20", "move b --lat 50.2 --lon 20", "swap a c"])
def test_a_future_swap_is_called_off_for_both_of_its_nodes(run, store, then):
    run("node swap a b --at 2062-01-01 --yes")
    planned = state(store)
    assert "for a and b in the future is called off" in run(f"node {then}")
    times = {ms for d in network.deployments(store) for ms in (d.start_ms, d.end_ms)}
    assert max(times - {FOREVER_MS}) < parse_time("2062-01-01", "UTC")
    run("changes --undo 2")
    assert state(store) == planned


def test_a_node_may_be_sent_on_from_its_future_swap(run, store):
    run("node swap a b --at 2062-01-01 --yes")
    assert "called off" not in run("node move a --site b --at 2062-01-01")
    assert [(d.node, d.site.name) for d in network.deployments(store)][2:] == [("b", "a"), ("a", "b")]
