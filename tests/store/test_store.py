import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from airquilt.core.times import ALWAYS_MS, FOREVER_MS, HOUR_MS
from airquilt.services.nodes.enrolment import enrol_all
from airquilt.store import Store, arrivals, daily, hours, network
from airquilt.store.arrivals import Arrival
from airquilt.store.blocks import pack_all, read_labels, unpack, unpack_all, write_labels
from airquilt.store.compaction import compact, rebuild_hours
from airquilt.store.network import Site
from airquilt.store.readings import Selection, runs
from airquilt_agent.protocol.errors import InputError
from airquilt_agent.protocol.quantities import parse_label
from old_stores import old_store
from records import START, deliver, enrol, hourly

values = st.floats(allow_infinity=False) | st.integers(-(10**6), 10**6).map(lambda whole: whole / 1000)


tables = arrays(np.float64, st.tuples(st.sampled_from([1, 2, 33, 70]), st.just(5)), elements=values)


@given(st.lists(tables, max_size=5))
def test_blocks_come_back_exactly_whichever_others_they_were_packed_with(tables):
    packed = pack_all(tables)
    assert packed == [pack_all([table])[0] for table in tables]
    blocks = [('["pm25", "pm10"]', len(table), block) for table, block in zip(tables, packed, strict=True)]
    for table, readings in zip(tables, unpack_all(blocks), strict=True):
        np.testing.assert_array_equal(readings.table, table)


def test_a_block_of_the_first_format_opens():
    packed = bytes.fromhex(
        "785e63606060facfd0c070e0000313c3214986550a57ae303030080833acf2626404b28060d54a080d645d84b3a0724031981012ab1e00c7620cb6"
    )
    expected = [[1e12, 60_000, 1, 21.45, np.nan], [1e12 + 60_000, 60_000, 1, -3, 1 / 3]]
    np.testing.assert_array_equal(unpack('["pm25", "pm10"]', 2, packed).table, expected)


@pytest.mark.parametrize("seed", range(3))
def test_nodes_that_compact_together_get_the_means_of_their_own_readings(store, seed, monkeypatch):
    for limit in (
        "backend.ROWS_PER_STATEMENT",
        "compaction.BLOCKS_AT_ONCE",
        "arrivals.CHANNELS_PER_ROW",
        "compaction.CHANNELS_PER_ROW",
    ):
        monkeypatch.setattr(f"airquilt.store.{limit}", 4)
    monkeypatch.setattr("airquilt.store.compaction.FULL_BLOCK", 30)
    monkeypatch.setattr("airquilt.store.blocks.READINGS_AT_ONCE", 40)
    chance, names = np.random.default_rng(seed), [enrol(store, f"n{n}").name for n in range(9)]
    truth = chance.uniform(1, 90, (len(names), 12, 12)).round(1)  # (node, spell of four hours, reading)
    for turn, at in enumerate(chance.permutation(truth[..., 0].size)):
        node, spell = divmod(int(at), 12)
        columns = {"pm25": truth[node, spell]} | ({"noise": 12 * [50]} if at % 5 == 0 else {})
        deliver(store, names[node], columns, start=START + 4 * spell, period_s=1200)
        if turn % 40 == 39:
            compact(store)
    means = hourly(store, "pm25", 48)
    np.testing.assert_allclose([means[name] for name in names], truth.reshape(-1, 48, 3).mean(axis=2))
    assert sum(len(run.readings.table) for run in runs(store, Selection())) == truth.size


def test_readings_that_share_a_row_of_the_inbox_reach_their_own_channels(store):
    nodes = enrol_all(store, [Site(f"n{n}") for n in range(300)], since_ms=ALWAYS_MS, now_ms=0)
    rows = {
        n.id: [((START + hour) * HOUR_MS, 0, 1, n.id + hour) for hour in range(1 + n.id % 2)] for n in nodes
    }
    with store.writing():
        arrivals.add(store, [Arrival(n.id, "json", ("pm25",), True, rows[n.id]) for n in nodes], now_ms=0)
    assert store.sql.execute("SELECT count(*) FROM inbox").fetchone() == (2,)
    assert hourly(store, "pm25", 2) == {n.name: [n.id, n.id + 1 if n.id % 2 else None] for n in nodes}


def derived(store):
    """By day, channel, deployment and label, the hours that have a mean, and the means of long readings."""
    found = {}
    for table, present in (("hours", "present"), ("long_means", "0")):
        query = f"SELECT day, channel, deployment, {present}, labels, means FROM {table}"
        for *key, labels, means in store.sql.execute(query).fetchall():
            columns = np.frombuffer(means).reshape(-1, len(read_labels(labels))).T
            for label, column in zip(read_labels(labels), columns, strict=True):
                found |= {(table, *key, label, at): mean for at, mean in enumerate(column) if mean == mean}
    return found


@pytest.mark.parametrize("seed", range(6))
def test_days_that_compact_as_they_go_end_like_a_rebuild_in_one_block(store, seed, monkeypatch):
    monkeypatch.setattr("airquilt.store.compaction.FULL_SLICE", 5)
    monkeypatch.setattr("airquilt.store.compaction.BYTES_PER_COMMIT", 1500)
    monkeypatch.setattr("airquilt.store.compaction.ROWS_LISTED", 7)
    chance, names, sent = np.random.default_rng(seed), [enrol(store, name).name for name in "ab"], []
    winds = [["wind_direction", f"wind_speed ({unit})", "pm25"] for unit in ("m/s", "km/h")]
    kinds = (["pm25", "noise"], ["pm25", "noise"], *winds, ["own"])
    for turn in range(90):
        hour, today = START + 0.4 * turn, int(START + 0.4 * turn) // 24
        late = chance.choice([0, 0, 0, chance.integers(20)])
        columns = {
            label: chance.choice([-999, *chance.uniform(1, 90, 9).round(1)], 4)
            for label in kinds[chance.integers(len(kinds))]
        }
        period_s = int(chance.choice([0, 60, 360, 360, 900, 7200]))
        deliver(store, names[chance.integers(2)], columns, start=round(hour - late, 1), period_s=period_s)
        sent += [value for column in columns.values() for value in column]
        if turn % 40 == 26:
            network.move(store, "a", Site("a", turn, 20), at_ms=int((hour - 1.1) * HOUR_MS), named=False)
        if chance.random() < 0.7:
            compact(store, today=today)
    compact(store, today=today)
    assert store.sql.execute("SELECT count(*) FROM blocks WHERE last_hour < 24").fetchone()[0] > 6
    as_it_went = derived(store)
    rebuild_hours(store)
    assert as_it_went == pytest.approx(derived(store), rel=1e-12)
    stored = np.concatenate([run.readings.values.ravel() for run in runs(store, Selection())])
    assert sorted(stored) == sorted(sent)
    query = "SELECT DISTINCT count(*), min(last_hour) FROM blocks GROUP BY channel, day, labels"
    assert store.sql.execute(query).fetchall() == [(1, 24)]


def test_an_hour_with_two_units_keeps_its_value_as_the_day_goes_on(store):
    enrol(store, "a")
    for columns in (
        {"temperature (°C)": [10], "pm25": [1]},
        {"temperature (°C)": [10]},
        {"temperature (°F)": [68]},
    ):
        deliver(store, "a", columns, period_s=60)
    assert hourly(store, "temperature") == {"a": [10]}
    deliver(store, "a", {"temperature (°F)": [68]}, start=START + 1, period_s=60)
    assert hourly(store, "temperature", 2) == {"a": [10, pytest.approx(20)]}


def test_wind_is_weighted_by_its_speed_in_whichever_unit(store):
    enrol(store, "a")
    deliver(store, "a", {"wind_direction": [0], "wind_speed (m/s)": [1]}, period_s=60)
    deliver(store, "a", {"wind_direction": [90], "wind_speed (km/h)": [3.6 * 3**0.5]}, period_s=60)
    assert hourly(store, "wind_direction") == {"a": [pytest.approx(60)]}


def test_a_new_reading_does_not_rewrite_the_hours_before_it(store):
    enrol(store, "a")
    deliver(store, "a", {"pm25": range(600)}, period_s=60)
    compact(store, today=START // 24)
    before = store.sql.execute("SELECT * FROM blocks").fetchall()
    for minute in (0, 30):
        deliver(store, "a", {"pm25": [minute]}, start=START + 10 + minute / 60, period_s=60)
        compact(store, today=START // 24)
    assert store.sql.execute("SELECT * FROM blocks ORDER BY id").fetchall()[:-1] == before
    assert hourly(store, "pm25", 11) == {"a": [*np.arange(29.5, 600, 60), 15]}


def test_a_store_of_the_first_format_opens_whole_and_grows(tmp_path, database):
    (packed,) = pack_all([np.array([[START * HOUR_MS, 60_000, 1, 10.0]])])
    labels = write_labels((parse_label("pm25"),))
    day, waiting = START // 24, np.array([(START + 0.5) * HOUR_MS, 60_000, 1, 20], "<f8").tobytes()
    with old_store(tmp_path / "data", database, 1) as add:
        add("nodes", "name, added_ms", [("a", 0)])
        add("sites", "name, reference, indoor, features", [("a", 0, 0, "{}")])
        add("deployments", "node, site, start_ms, end_ms", [(1, 1, ALWAYS_MS, FOREVER_MS)])
        add("channels", "node, name", [(1, "other"), (1, "json")])
        add("inbox", "channel, dated, labels, numbers", [(2, 1, labels, waiting)])
        block = (2, day, 1, labels, 1, packed)
        add("blocks", "channel, day, dated, labels, count, packed", [block])
        add("stale", "channel, day", [(2, day)])
    with Store(tmp_path / "data") as store:
        deliver(store, "a", {"pm25": [7]}, start=START + 1, period_s=60)
        compact(store, today=day)
        assert hourly(store, "pm25", 2) == {"a": [15, 7]}
        compact(store)
        assert [run.readings.values.tolist() for run in runs(store, Selection())] == [[[10], [20], [7]]]


def test_late_readings_join_their_hour_and_a_rebuild_changes_nothing(store):
    enrol(store, "a")
    deliver(store, "a", {"pm25": [10], "noise": [50]}, start=START + 0.5, period_s=60)
    assert hourly(store, "pm25") == {"a": [10]}
    deliver(store, "a", {"pm25": [40], "noise": [80]}, start=START, period_s=120)
    assert hourly(store, "pm25") == {"a": [30]}
    assert hourly(store, "noise") == {"a": [pytest.approx(78.24, abs=0.01)]}
    before = store.sql.execute("SELECT * FROM hours").fetchall()
    rebuild_hours(store)
    assert store.sql.execute("SELECT * FROM hours").fetchall() == before


def test_a_daily_mean_is_kept_but_poses_as_no_hour(store):
    enrol(store, "a")
    deliver(store, "a", {"pm25": [10]}, period_s=86_400)
    compact(store)
    assert hours.span(store) is None
    assert [run.readings.period_ms.tolist() for run in runs(store, Selection())] == [[86_400_000]]
    assert [row[2:] for row in daily.means_by_day(store, 25)] == [({"pm25": 10},)]


def test_units_meet_in_the_cube(store):
    enrol(store, "a")
    deliver(store, "a", {"no2_ppb": [10], "temperature (°F)": [50]})
    deliver(store, "a", {"no2 (mg/m3)": [0.02]}, start=START + 1)
    assert hourly(store, "no2", 2) == {"a": [pytest.approx(18.804, abs=1e-3), 20]}
    assert hourly(store, "temperature") == {"a": [pytest.approx(10)]}


def test_two_channels_give_their_mean_until_one_is_chosen(store):
    enrol(store, "a")
    deliver(store, "a", {"pm25": [1]}, channel="first")
    deliver(store, "a", {"pm25": [5, 6]}, channel="second")
    assert hourly(store, "pm25", 2) == {"a": [3, 6]}
    network.choose_channel(store, "a", "pm25", "second")
    assert hourly(store, "pm25", 2) == {"a": [5, 6]}


def test_moving_and_swapping_never_rewrite_history_even_within_an_hour(store):
    enrol(store, "a")
    enrol(store, "b")
    for name, scale in (("a", 1), ("b", 100)):
        deliver(store, name, {"pm25": scale * np.arange(1, 7)}, period_s=1800)
    compact(store)
    network.move(store, "a", Site("a", 51, 21), at_ms=int((START + 0.5) * HOUR_MS), named=False)
    network.swap(store, "a", "b", at_ms=(START + 2) * HOUR_MS, now_ms=0)
    assert hourly(store, "pm25", 3) == {
        "a": [1, None, None],
        "a-2/a": [2, 3.5, None],
        "a-2/b": [None, None, 550],
        "b": [150, 350, None],
    }
    flags = [(run.station, run.flag, len(run.readings.table)) for run in runs(store, Selection())]
    assert ("a", "unassigned", 2) in flags
    with pytest.raises(InputError, match="pick a later time"):
        network.move(store, "b", Site("b"), at_ms=START * HOUR_MS, named=True)


def test_readings_from_before_a_deployment_are_kept_and_can_be_taken_in(store):
    network.enrol(store, "a", Site("a"), since_ms=(START + 1) * HOUR_MS, now_ms=0)
    deliver(store, "a", {"pm25": [1, 2]})
    assert hourly(store, "pm25", 2) == {"a": [None, 2]}
    network.backdate(store, "a", since_ms=ALWAYS_MS)
    assert hourly(store, "pm25", 2) == {"a": [1, 2]}


def last_hour(store, hours_on=100_000):
    compact(store)
    return hours.last_hour(store, before_ms=int((START + hours_on) * HOUR_MS)) - START


def test_analysis_ends_at_the_newest_hour_with_a_quorum(store):
    for number in range(10):
        enrol(store, f"n{number}")
        deliver(store, f"n{number}", {"pm25": [1] * (30 if number < 6 else 20)})
    assert last_hour(store) == 29
    assert last_hour(store, 25.5) == 24
    deliver(store, "n0", {"pm25": [1] * 3}, start=START + 30)
    deliver(store, "n1", {"pm25": [1] * 500}, start=START + 9000)
    assert last_hour(store) == 29
    for number in range(2, 5):  # The rest have long been silent, so these are the network now.
        deliver(store, f"n{number}", {"pm25": [1]}, start=START + 20_000)
    assert last_hour(store) == 20_000


def test_a_network_in_its_first_hour_is_analysed_on_that(store):
    enrol(store, "a")
    deliver(store, "a", {"pm25": [1]}, period_s=60)
    assert last_hour(store, 0.5) == 0
    deliver(store, "a", {"pm25": [1]}, start=START + 1, period_s=60)
    assert last_hour(store, 1.5) == 0


def test_sensors_that_have_just_joined_are_analysed_at_once(store):
    for number in range(3):
        enrol(store, f"reference {number}")
        deliver(store, f"reference {number}", {"pm25": [1] * 30})
    for number in range(8):
        enrol(store, f"sensor {number}")
        deliver(store, f"sensor {number}", {"pm25": [1] * 24})
        deliver(store, f"sensor {number}", {"pm25": [1]}, start=START + 30, period_s=60)
    assert last_hour(store, 30.5) == last_hour(store, 31.5) == 30


def test_a_failed_transaction_leaves_nothing(store):
    with pytest.raises(InputError, match="already"), store.writing():  # noqa: PT012
        enrol(store, "a")
        enrol(store, "a")
    assert network.nodes(store) == network.sites(store) == []
