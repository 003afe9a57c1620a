"""A fire, a low sensor and a failing laser, from the store to alerts, maps, exports and MQTT."""

import csv
import json

import jinja2
import numpy as np
import pytest

import airquilt
from airquilt.analysis.calibration import GainOffset
from airquilt.core.times import HOUR_MS, iso, local, now_ms, to_ms
from airquilt.formats.export import as_csv
from airquilt.quality.examination import trace_starts
from airquilt.quality.verdicts import answer_alert, findings, verdict_rows
from airquilt.services import exports
from airquilt.services.alerts.conditions import describe, with_clues
from airquilt.services.alerts.review import BrokerState, review
from airquilt.services.analysis_input import catch_up, load_analysis_input
from airquilt.services.calibration.by_hand import apply_correction
from airquilt.services.calibration.requests import Chosen
from airquilt.services.cycle import cycle_if_due, is_due
from airquilt.services.maps.estimation import make_maps
from airquilt.services.maps.layers import load_layer
from airquilt.services.maps.view import map_hour, map_point
from airquilt.services.nodes.fleet import node_rows
from airquilt.services.nodes.requests import SeriesQuery
from airquilt.services.nodes.view import node_series
from airquilt.services.public.air import load_air
from airquilt.services.public.views import public_map
from airquilt.services.publishing.home_assistant import entities
from airquilt.services.publishing.publisher import latest_message
from airquilt.services.settings import change_settings
from airquilt.store import Store, alerts, flags, network, overlays
from airquilt.store.readings import Selection
from airquilt.store.settings import load_settings
from airquilt_agent.protocol.errors import InputError
from airquilt_sim.city import City
from records import START, deliver, enrol, hourly, store_cube, without_plumes

CITY, SITE, NOW = City(1), 3, now_ms() // HOUR_MS
SITES = CITY.sites(12)
NAME, LAT, LON = SITES.ids[SITE], SITES.lat[SITE], SITES.lon[SITE]


def history(days):
    """Particles up to the last finished hour, the same whenever that is."""
    cube = CITY.history(SITES, np.datetime64("2026-11-20T12"), 24 * days)
    times = np.arange(NOW - 24 * days, NOW).astype("datetime64[h]")
    return without_plumes(airquilt.Cube(times, cube.quantities[-2:], SITES, cube.values[:, -2:]))


def burning(cube, hours):
    smoke = np.random.default_rng(0).lognormal(0, 0.2, len(cube.times))[hours, None]
    cube.values[hours, :, SITE] += (smoke * [200, 240]).round(1)
    return cube


def standing(store):
    review(store, BrokerState("", 0), now_ms=now_ms())
    return {alert.cause: alert for alert in alerts.open_alerts(store) if alert.cause != "event"}


def rows(store, table, **selection):
    return list(exports.export(store, table, Selection(**selection)).rows())


def marks(store, quantity="pm25"):
    return [row["flag"] for row in rows(store, "hourly", sites=[NAME], quantities=[quantity])]


@pytest.mark.parametrize(("hours", "reference"), [(10, False), (14, False), (31, True)])
def test_a_fire_is_in_the_index_the_alerts_and_every_map_with_its_mark(store, hours, reference):
    cube = burning(history(10), slice(-hours, None))
    cube.sites = airquilt.Sites(
        SITES.ids, SITES.lat, SITES.lon, reference=(np.arange(12) == SITE) & reference
    )
    store_cube(store, cube)
    change_settings(store, {"public_view": True})
    cycle_if_due(store)
    reading = cube.values[-1, 0, SITE]

    (node,) = node_rows(store, now_ms=now_ms(), name=NAME)
    assert (node["aqi"] > 200, node["aqi_unconfirmed"]) == (True, True)
    assert marks(store)[-hours - 1 :] == [""] + ["unconfirmed"] * hours
    series = node_series(store, SeriesQuery(node=NAME, quantity="aqi"), now_ms=now_ms())
    assert series["flags"][-1] == "unconfirmed"
    found = standing(store)
    assert found.keys() == {"aqi", "unconfirmed"}
    assert "That reading is unconfirmed" in found["aqi"].message
    assert found["unconfirmed"].start_ms == to_ms(cube.times[-hours])
    assert {clue["points_to"] for clue in found["unconfirmed"].evidence["clues"]} == {"event"}

    point = map_point(load_layer(store, "pm25"), LAT, LON)
    now = point["times"].index(point["now"])
    assert (point["mean"][now], point["unconfirmed"][now]) == (pytest.approx(reading, rel=1e-3), True)
    assert point["low"][now] < 50
    assert map_hour(store, load_layer(store, "aqi"))["unconfirmed_nodes"] == [NAME]
    worst = max(rows(store, "map", quantities=["pm25"]), key=lambda row: row["value"] or 0)
    assert (worst["value"], worst["flag"]) == (pytest.approx(reading, rel=1e-3), "unconfirmed")

    public = public_map(load_air(store))
    cell = public["grid"].cell_at(LAT, LON)
    assert public["index"][cell] == pytest.approx(node["aqi"], abs=1)
    assert cell in public["unconfirmed"]
    assert len(public["unconfirmed"]) < 10


def test_however_coarse_the_grid_the_cell_shows_the_fire_and_far_cells_do_not_move(store, tmp_path):
    store_cube(store, cube := burning(history(10), slice(-14, None)))
    inputs = load_analysis_input(store)
    for cell_m in (100, 2000, 30_000):
        (_, layer) = make_maps(inputs, ["pm25"], cell_m=cell_m, hours=1)[:2]
        assert layer.mean[0, layer.grid.cell_at(LAT, LON)] == pytest.approx(cube.values[-1, 0, SITE])
    with Store(tmp_path / "calm", create=True) as calm:
        store_cube(calm, history(10))
        before, after = (
            make_maps(each, ["pm25"], hours=1)[1] for each in (load_analysis_input(calm), inputs)
        )
    cells = after.grid.cells()
    far = np.hypot(cells.lat - LAT, cells.lon - LON) > 0.02
    assert np.nanmax(np.abs(after.mean - before.mean)[0, far]) < 0.02 * 200
    assert not after.unconfirmed[0, far].any()


@pytest.mark.parametrize(("real", "mark"), [(True, ""), (False, "excluded")])
def test_an_answer_holds_until_the_episode_ends_and_no_longer(store, real, mark):
    cube = burning(burning(history(12), slice(-90, -60)), slice(-5, None))

    def until(start, stop):
        store_cube(store, cube.select(hours=slice(start, stop)))
        cycle_if_due(store)
        return standing(store)

    question = until(None, -80)["unconfirmed"]
    numbers = answer_alert(store, question.id, real=real)
    assert answer_alert(store, question.id, real=real) == numbers
    assert "unconfirmed" not in standing(store)
    assert "unconfirmed" not in until(-80, -65)
    assert marks(store)[-25:] == [mark] * 25
    assert {(row["to"], row["until_it_ends"]) for row in verdict_rows(store)} == {(None, True)}

    assert "unconfirmed" not in until(-65, -20)
    assert {row["to"] for row in verdict_rows(store)} == {iso(to_ms(cube.times[-60]))}
    assert marks(store)[-70:] == [mark] * 30 + [""] * 40
    assert until(-20, None)["unconfirmed"].start_ms == to_ms(cube.times[-5])


def test_an_answer_can_be_changed_or_undone_and_excuses_nothing_impossible(store):
    cube = burning(history(8), slice(-12, None))
    cube.values[-2, 0, SITE] = 2500
    store_cube(store, cube)
    cycle_if_due(store)
    found = standing(store)
    with pytest.raises(InputError, match="asks no question"):
        answer_alert(store, found["aqi"].id, real=True)
    answer_alert(store, found["unconfirmed"].id, real=False)
    assert "unconfirmed" not in standing(store)
    numbers = answer_alert(store, found["unconfirmed"].id, real=True)
    assert [row["id"] for row in verdict_rows(store)] == numbers
    assert marks(store)[-3:] == ["", "impossible", ""]
    overlays.undo_verdict(store, numbers[0], now_ms=now_ms())
    assert verdict_rows(store) == []
    assert "unconfirmed" in standing(store)


def test_a_low_sensor_that_is_called_right_can_still_fail(store):
    cube = history(12)
    cube.values[-120:, :, SITE] *= 0.1
    cube.values[-30:, :, SITE] = 65535
    store_cube(store, cube.select(hours=slice(-40)))
    cycle_if_due(store)
    answer_alert(store, standing(store)["fault"].id, real=True)
    assert "fault" not in standing(store)
    store_cube(store, cube.select(hours=slice(-40, None)))
    cycle_if_due(store)
    assert marks(store)[-100:] == [""] * 70 + ["impossible"] * 30
    found = standing(store)
    assert (found.keys(), found["fault"].evidence["kinds"]) == ({"fault"}, ["impossible"])


def test_calling_it_a_fault_drops_no_sound_hour_and_no_later_fire(store):
    cube = history(10)
    for hours in (slice(-54, -50), slice(-30, -26), slice(-10, None)):
        burning(cube, hours)
    store_cube(store, cube.select(hours=slice(-26)))
    cycle_if_due(store)
    answer_alert(store, standing(store)["unconfirmed"].id, real=False)
    store_cube(store, cube.select(hours=slice(-26, None)))
    cycle_if_due(store)
    assert (
        marks(store)[-54:]
        == ["excluded"] * 4 + [""] * 20 + ["excluded"] * 4 + [""] * 16 + ["unconfirmed"] * 10
    )
    assert standing(store)["unconfirmed"].start_ms == to_ms(cube.times[-10])


def test_an_answer_stays_behind_when_the_node_moves(store):
    store_cube(store, burning(history(8), slice(-12, None)))
    cycle_if_due(store)
    answer_alert(store, standing(store)["unconfirmed"].id, real=False)
    network.move(store, NAME, network.Site("there", LAT + 0.01, LON), at_ms=(NOW - 5) * HOUR_MS, named=True)
    cycle_if_due(store)
    assert {row["to"] for row in verdict_rows(store)} == {iso((NOW - 5) * HOUR_MS)}


def test_a_confirmed_fire_loses_its_mark_and_still_moves_no_far_cell(store):
    store_cube(store, burning(history(8), slice(-14, None)))
    cycle_if_due(store)
    before, question = load_layer(store, "pm25"), standing(store)["unconfirmed"]
    assert "For a local event: PM10" in with_clues(describe(question, now_ms()))
    (ahead, *_) = rows(store, "forecast", sites=[NAME], quantities=["pm25"])
    assert ahead["low"] < 40 < 120 < ahead["value"] < ahead["high"]
    answer_alert(store, question.id, real=True)
    cycle_if_due(store)
    after = load_layer(store, "pm25")
    np.testing.assert_allclose(after.mean[: after.now + 1], before.mean[: before.now + 1], rtol=1e-4)
    assert (before.unconfirmed.any(), after.unconfirmed.any()) == (True, False)


def test_a_fault_that_the_operator_named_stays_out_after_it_has_become_the_usual_level(store):
    cube = history(60)
    cube.values[24 * 10 : -24 * 5, :, SITE] += 30
    for day in (0, *range(12, 60, 4)):
        store_cube(store, cube.select(hours=slice(24 * day, 24 * max(day + 4, 12))))
        catch_up(store)
        if not day:
            answer_alert(store, standing(store)["unconfirmed"].id, real=False)
    found = marks(store)
    assert set(found[24 * 11 : -24 * 6]) == {"excluded"}
    assert set(found[-24 * 3 :]) == {""}


def test_python_and_the_product_mark_the_same_values_and_an_export_carries_them(store, tmp_path):
    cube = burning(history(30), slice(-14, None))
    cube.values[40:, :, 5] = (0.08 * cube.values[40:, :, 5]).round(2)
    store_cube(store, cube)
    catch_up(store)
    found, exported = airquilt.detect(cube), rows(store, "hourly")
    times = {iso(to_ms(time)): at for at, time in enumerate(cube.times)}
    words = np.full(cube.values.shape, "", object)
    for row in exported:
        words[times[row["time"]], cube.quantities.index(row["quantity"]), SITES.ids.index(row["station"])] = (
            row["flag"]
        )
    assert ((words == "unconfirmed") == found.unconfirmed).all()
    assert (((words != "") & (words != "unconfirmed")) == found.flagged).all()
    assert found.flagged[40:, :, 5].mean() > 0.95
    assert standing(store)["fault"].node == SITES.ids[5]

    for table in ("hourly", "readings"):
        (path := tmp_path / f"{table}.csv").write_text(
            "".join(as_csv(exports.export(store, table, Selection())))
        )
        again = airquilt.read_cube(path)
        columns = [again.sites.ids.index(name) for name in SITES.ids]
        np.testing.assert_allclose(
            again.series("pm25")[:, columns], np.where(found.flagged, np.nan, cube.values)[:, 0]
        )


def test_an_old_fault_keeps_its_true_start(store):
    cube = history(75)
    cube.values[24 * 8 :, :, SITE] *= 0.1
    store_cube(store, cube)
    trace_starts(store, load_analysis_input(store, days=1).settings)
    (episode,) = [row for row in findings(store) if row.ongoing]
    assert episode.start_ms == pytest.approx(to_ms(cube.times[24 * 8]), abs=6 * HOUR_MS)
    assert local(episode.start_ms, "UTC") in episode.evidence
    assert standing(store)["fault"].start_ms == episode.start_ms


def lasers(hours=120):
    return (
        13 + 3 * np.sin(np.arange(hours) / 4) + np.random.default_rng(0).normal(0, 0.3, (2, hours))
    ).round(2)


@pytest.mark.parametrize("failure", [0, np.random.default_rng(1).uniform(25, 160, 48)], ids=["dead", "noisy"])
def test_a_purpleair_with_a_failed_laser_reports_the_other(rig, tmp_path, failure):
    a, b = lasers()
    a[-48:] = failure
    with (path := tmp_path / "purpleair.csv").open("w") as file:
        writer = csv.writer(file)
        writer.writerow(
            ["time_stamp", "sensor_index", "pm2.5_atm", "pm2.5_atm_a", "pm2.5_atm_b", "pm2.5_cf_1_a"]
        )
        writer.writerows(
            (iso((START + at) * HOUR_MS), 7, (x + y) / 2, x, y, x)
            for at, (x, y) in enumerate(zip(a, b, strict=True))
        )
    rig.cli("import", path)
    rig.cli("config", "purpleair_formula", "false")
    (fault,) = rig.rows("faults")
    assert (fault["kind"], fault["from"]) == ("twin", iso((START + 72) * HOUR_MS))
    assert "only 'atm b' in use" in fault["evidence"]
    right = [*(a + b)[:-48] / 2, *b[-48:]]
    assert [(row["corrected"], row["flag"]) for row in rig.rows("export", "hourly")] == [
        (pytest.approx(x), "") for x in right
    ]
    assert airquilt.read_cube(path).series("pm25")[:, 0] == pytest.approx(right)
    assert {row["channel"] for row in rig.rows("export", "readings") if row["flag"]} == {"atm a"}


def test_the_latest_value_of_two_boards_follows_their_hours(store):
    enrol(store, "a")

    def latest(first, second, start):
        for channel, values in (("one", first), ("two", second)):
            deliver(store, "a", {"pm25": values}, start=start, channel=channel)
        found = node_rows(store, now_ms=now_ms(), name="a")[0]["latest"]["pm25"]
        return found["value"], found["flag"]

    assert latest([10], [12], START) == (11, "")
    assert latest([0], [14], START + 1)[1] == "twin"
    latest([0] * 60, lasers(60)[0], START + 2)
    catch_up(store)
    assert latest([0], [300], START + 62) == (300, "")
    assert hourly(store, "pm25", 63)["a"][-1] == 300
    with pytest.raises(InputError, match="airquilt node use"):
        answer_alert(store, standing(store)["fault"].id, real=False)


def test_mqtt_and_home_assistant_carry_an_unconfirmed_value_with_its_mark(store):
    cube = burning(history(8), slice(-6, None))
    enrol(store, NAME, LAT, LON)
    store_cube(store, cube.select(sites=np.arange(12) != SITE))
    deliver(store, NAME, {"pm25": cube.values[:, 0, SITE]}, start=to_ms(cube.times[0]) // HOUR_MS)
    cycle_if_due(store)
    (row,) = node_rows(store, now_ms=now_ms(), name=NAME)
    message = latest_message(row)
    assert message["pm25"] == pytest.approx(cube.values[-1, 0, SITE])
    assert message["flags"] == {"pm25": "unconfirmed", "aqi": "unconfirmed"}
    for _, config in entities(row, 25):
        value, attributes = (
            jinja2.Template(config[f"{key}_template"]).render(value_json=message)
            for key in ("value", "json_attributes")
        )
        assert (float(value) > 100, json.loads(attributes)) == (
            True,
            {"flag": "unconfirmed", "basis": "uncorrected"},
        )


def test_old_numbers_are_never_put_on_a_new_standards_scale(store):
    store_cube(store, burning(history(4), slice(-4, None)))
    cycle_if_due(store)
    before = load_settings(store).standard
    change_settings(store, {"aqi_alert": "good"})
    bad_air = standing(store)["aqi"]
    change_settings(store, {"standard": "uk-daqi", "aqi_alert": ""})
    assert standing(store)["aqi"] == bad_air
    assert map_hour(store, load_layer(store, "aqi"))["standard"]["name"] == before
    assert {row["aqi"] for row in node_rows(store, now_ms=now_ms())} == {None}


def test_a_store_of_version_2_is_examined_afresh_and_keeps_what_its_calibrations_mean(store):
    store_cube(store, burning(history(40), slice(24, 38)))
    enrol(store, "two boards")
    for channel, value in (("one", 10), ("two", 14)):
        deliver(store, "two boards", {"pm25": [value]}, channel=channel)
    apply_correction(store, Chosen(node="two boards"), GainOffset("pm25", 2, 0))
    catch_up(store)
    cycle_if_due(store)
    assert hourly(store, "pm25")["two boards"] == [24]
    with store.writing() as sql:
        sql.execute("UPDATE flags SET kinds = replace(kinds, 'unconfirmed', 'offset')")
        for table, column in (("verdicts", "answers"), ("verdicts", "lasting"), ("calibrations", "paired")):
            sql.execute(f"ALTER TABLE {table} DROP COLUMN {column}")
        sql.execute("ALTER TABLE sites ADD COLUMN reference INTEGER NOT NULL DEFAULT 0")
        if store.writes_in_parallel:
            sql.execute("DELETE FROM airquilt_version")
        store.backend.set_version(2)
    Store(store.folder).close()
    assert is_due(store)
    assert len(flags.unexamined(store)) >= 40
    catch_up(store)
    assert marks(store)[24:38] == ["unconfirmed"] * 14
    assert hourly(store, "pm25")["two boards"] == [20]


def test_garbled_names_and_a_stray_date_do_not_widen_what_is_loaded(store):
    enrol(store, "a")
    for day in range(20):
        deliver(store, "a", {"pm25": lasers(24)[0], "no2_raw": lasers(24)[1]}, start=START + 24 * day)
        for hour in range(5):
            deliver(store, "a", {f"n{day}x{hour}_raw": [hour]}, start=START + 24 * day + hour, period_s=60)
    deliver(store, "a", {"pm25": [1]}, start=24 * 3660)
    cube = load_analysis_input(store, days=20_000).cube
    assert (cube.quantities, len(cube.times)) == (["pm25", "no2_raw"], 480)
    for table in ("hourly", "readings"):
        exported = rows(store, table)
        assert len(exported) == 1 + 20 * (48 + 5)
        assert [row["time"] for row in exported] == sorted(row["time"] for row in exported)
