import numpy as np
import pytest
from click.testing import CliRunner

from airquilt.analysis.calibration import GainOffset, PlantowerHumidity
from airquilt.cli.main import airquilt
from airquilt.core.times import ALWAYS_MS, HOUR_MS, now_ms
from airquilt.quality.verdicts import Faults, pass_verdict
from airquilt.services.alerts.review import BrokerState, review
from airquilt.services.analysis_input import catch_up, load_analysis_input
from airquilt.services.calibration.by_hand import apply_correction
from airquilt.services.calibration.colocation import try_colocation
from airquilt.services.calibration.requests import Chosen
from airquilt.services.nodes.fleet import node_rows
from airquilt.services.public.air import NOW, load_air
from airquilt.services.public.making import publish
from airquilt.services.publishing.publisher import latest_message
from airquilt.services.settings import change_settings
from airquilt.services.trends import daily_series
from airquilt.store import Store, alerts, network, results
from airquilt_agent.protocol.errors import InputError
from airquilt_sim.city import City
from records import START, deliver, enrol, hourly, store_cube

HOURS = 24 * 21
CO_LOCATION = "--reference", "station", "--from", "2022-01-08", "--to", "2022-01-22"


@pytest.fixture
def truth(rig):
    """A node whose resistance follows NO2 and temperature, beside a reference."""
    city = City(3)
    cube = city.history(city.sites(1), (START + HOURS) * 3600, HOURS)
    no2, temperature, humidity = (cube.series(name)[:, 0] for name in ("no2", "temperature", "humidity"))
    signal = 5 + 0.3 * no2 - 0.2 * temperature + np.random.default_rng(0).normal(0, 0.3, HOURS)
    with Store(rig.data, create=True) as store:
        enrol(store, "station")
        enrol(store, "cheap")
        deliver(store, "station", {"no2 (ug/m3)": no2})
        deliver(store, "cheap", {"no2_raw (kΩ)": signal, "temperature": temperature, "humidity": humidity})
    return no2


def test_a_resistance_reaches_the_aqi_only_through_a_calibration_which_can_be_undone(rig, truth):
    stored = rig.readings()
    rig.cli("export", "forecast")
    assert rig.node("cheap")["aqi"] is None
    metrics = rig.rows("calibrate", "cheap", *CO_LOCATION)
    assert all(row["met"] for row in metrics)
    assert rig.rows("calibrations") == []

    rig.cli("calibrate", "cheap", *CO_LOCATION, "--apply")
    rows = rig.rows("export", "hourly", "--site", "cheap", "--quantity", "no2")
    corrected = np.array([row["corrected"] for row in rows])
    assert np.sqrt(np.mean((corrected - truth)[24 * 14 :] ** 2)) < 3
    rig.cli("export", "forecast")
    assert rig.node("cheap")["aqi"] == pytest.approx(rig.node("station")["aqi"], abs=3)
    with Store(rig.data) as store:
        assert hourly(store, "no2", HOURS)["cheap"][-1] == pytest.approx(corrected[-1])
        (row,) = node_rows(store, now_ms=now_ms(), name="cheap")
        assert latest_message(row)["no2"] == pytest.approx(corrected[-1], rel=1e-5)
        review(store, BrokerState("", 0), now_ms=now_ms())
        assert ("calibration", "cheap") in [(alert.cause, alert.node) for alert in alerts.open_alerts(store)]
        deliver(
            store, "cheap", {"no2_raw (kΩ)": [15], "temperature": [45], "humidity": [50]}, start=START + HOURS
        )
    assert (
        rig.rows("export", "hourly", "--site", "cheap", "--quantity", "no2")[-1]["flag"]
        == "outside calibration"
    )

    rig.cli("calibrations", "--undo", 1)
    assert rig.rows("export", "hourly", "--site", "cheap", "--quantity", "no2") == []
    assert {(r["time"], r["quantity"], r["value"]) for r in stored} <= {
        (r["time"], r["quantity"], r["value"]) for r in rig.readings()
    }


def test_other_nodes_beside_the_reference_are_no_part_of_it(rig, truth):
    def rmse(reference):
        return try_colocation(store, network.get_node(store, "cheap"), reference)[0].fit.metrics[0].value

    with Store(rig.data) as store:
        alone = rmse("station")
        network.enrol(store, "guest", network.Site("station"), since_ms=ALWAYS_MS, now_ms=0)
        deliver(store, "guest", {"no2 (ug/m3)": 1.3 * truth})
        assert rmse("station") == pytest.approx(alone)
        store.sql.execute("UPDATE nodes SET name = 'analyser' WHERE name = 'station'")
        with pytest.raises(InputError, match=r"\(analyser, guest\); name the one"):
            rmse("station")


def test_a_short_overlap_is_refused_and_never_applied(rig, truth):
    said = rig.cli(
        "calibrate", "cheap", "--reference", "station", "--to", "2022-01-10", "--apply", fails=True
    )
    assert "no2 is refused" in said
    assert rig.rows("calibrations") == []
    assert "no readings lie" in rig.cli(
        "calibrate", "cheap", "--reference", "station", "--to", "2020-01-01", fails=True
    )


def test_corrections_by_hand_start_from_raw_values_and_the_later_one_counts(rig):
    with Store(rig.data, create=True) as store:
        enrol(store, "a")
        deliver(store, "a", {"pm25": [20, 40, 100], "humidity": [50, 50, 50]})
        rig.cli("calibrate", "a", "--quantity", "pm25", "--gain", 2, "--offset", -1)
        assert hourly(store, "pm25", 3) == {"a": [39, 79, 199]}
        rig.cli("calibrate", "a", "--epa-humidity", "--since", "2022-01-08T01:00Z")
        assert hourly(store, "pm25", 3) == {"a": pytest.approx([39, 27.64, 80.04])}
        rig.cli("exclude", "a", "--quantity", "humidity", "--from", "2022-01-08T02:00Z")
        assert hourly(store, "pm25", 3)["a"][2] is None
    assert "no readings of co" in rig.cli("calibrate", "a", "--quantity", "co", "--gain", 2, fails=True)


def said(rig, *arguments):
    return CliRunner().invoke(airquilt, [*map(str, arguments), "--data", str(rig.data)]).stderr


def test_an_offset_goes_on_top_of_the_epa_formula_and_nothing_is_dropped_in_silence(rig):
    def standing():
        return [(row["in_force"], row["replaced_by"], row["on_top_of"]) for row in rig.rows("calibrations")]

    with Store(rig.data, create=True) as store:
        enrol(store, "a")
        deliver(store, "a", {"pm25": [20, 40, 100], "humidity": [50, 50, 50]})
        rig.cli("calibrate", "a", "--epa-humidity", "--since", "2022-01-08T01:00Z")
        assert "on top of" in said(rig, "calibrate", "a", "--quantity", "pm25", "--offset", 2)
        assert hourly(store, "pm25", 3) == {"a": pytest.approx([22, 29.64, 82.04])}
        assert "place of calibration 2" in said(rig, "calibrate", "a", "--quantity", "pm25", "--offset", 3)
        assert "applied already" in said(rig, "calibrate", "a", "--quantity", "pm25", "--offset", 3)
        assert hourly(store, "pm25", 3) == {"a": pytest.approx([23, 30.64, 83.04])}
        assert standing() == [(True, None, None), (False, 3, 1), (True, None, 1)]
        rig.cli("calibrations", "--undo", 1)
        assert hourly(store, "pm25", 3) == {"a": [23, 43, 103]}


@pytest.mark.parametrize(
    ("option", "reason"), [("--gain=-2", "upside down"), ("--offset=-900", "nearly all")]
)
def test_a_correction_that_would_wipe_the_values_out_is_refused(rig, truth, option, reason):
    assert reason in rig.cli("calibrate", "station", "--quantity", "no2", option, fails=True)
    assert rig.rows("calibrations") == []


def test_many_nodes_are_fitted_at_once_with_warnings_and_only_once_however_old_the_store(rig, truth):
    with Store(rig.data) as store:
        network.enrol(store, "far", network.Site("far", 50.06, 20), since_ms=ALWAYS_MS, now_ms=0)
        network.save_place(store, network.Site("station", 50, 20))
        deliver(store, "far", {"no2 (ug/m3)": 1.3 * truth})
        deliver(store, "station", {"no2 (ug/m3)": [20]}, start=START - 24 * 1500)
    first = said(rig, "calibrate", "cheap", "far", "--reference", "station", "--apply")
    assert "far is on record 6.7 km from station" in first
    assert "station is not marked as a reference" in first
    assert "applied already" in said(rig, "calibrate", "cheap", "far", "--reference", "station", "--apply")
    assert [row["node"] for row in rig.rows("calibrations")] == ["cheap", "far"]
    rig.cli("node", "set", "station", "--reference")
    assert "is itself a reference" in said(rig, "calibrate", "station", "--reference", "far")


@pytest.mark.parametrize(
    "command",
    [
        "calibrate a --quantity pm25 --gain 2 --from 2022-01-08",
        "calibrate a --epa-humidity --quantity pm10",
        "calibrate a --reference b --signal no2_raw",
        "alerts snooze 1 --hours nan",
        "map --cell nan",
    ],
)
def test_an_option_that_cannot_be_honoured_is_refused(command, tmp_path):
    result = CliRunner().invoke(airquilt, [*command.split(), "--data", str(tmp_path)])
    assert (result.exit_code, "Usage:" in result.output) == (2, True)


def analysed_and_published(store, quantity):
    """Of node a's first hour."""
    catch_up(store)
    (row,) = node_rows(store, now_ms=now_ms(), name="a")
    return hourly(store, quantity)["a"][0], latest_message(row).get(quantity)


@pytest.mark.parametrize(
    ("correction", "reading", "expected"),
    [
        (GainOffset("pm25", 0.8), -999, None),
        (GainOffset("humidity", offset=3), 250, None),
        (GainOffset("pm25", offset=-5), 2, 0),
        (GainOffset("pressure", 0.01), 100_000, 1000),
    ],
)
def test_a_correction_can_mend_a_scale_but_not_hide_an_error_code(store, correction, reading, expected):
    enrol(store, "a")
    deliver(store, "a", {correction.quantity: [reading]})
    apply_correction(store, Chosen(node="a"), correction)
    assert analysed_and_published(store, correction.quantity) == (expected, expected)


def test_only_the_calibration_in_force_passes_on_the_flags_of_its_inputs(store):
    enrol(store, "a")
    deliver(store, "a", {"pm25": [20], "humidity": [250]})
    apply_correction(store, Chosen(node="a"), PlantowerHumidity())
    assert analysed_and_published(store, "pm25") == (None, None)
    apply_correction(store, Chosen(node="a"), GainOffset("pm25", 2))
    assert analysed_and_published(store, "pm25") == (40, 40)


def test_the_public_map_leaves_out_what_was_corrected_by_a_faulty_input(store):
    for at, (name, pm25, humidity) in enumerate([("a", 90, 250), ("b", 20, 50), ("c", 20, 50)]):
        enrol(store, name, lat=50 + at / 100)
        deliver(store, name, {"pm25": [pm25, pm25 + 1, pm25], "humidity": [humidity] * 3})
    apply_correction(store, Chosen(node="a"), PlantowerHumidity())
    change_settings(store, {"public_view": True})
    publish(store, load_analysis_input(store), store.revision)
    assert np.nanmax(load_air(store).places.index[NOW]) < 75  # The index of 20 µg/m³ is 71.


def test_daily_means_are_calibrated_and_excluded_too(store):
    enrol(store, "a")
    deliver(store, "a", {"pm25": [10, 20, -999, 40]}, period_s=86_400)
    apply_correction(store, Chosen(node="a"), GainOffset("pm25", 2))
    pass_verdict(store, "a", [], (START + 24) * HOUR_MS, (START + 48) * HOUR_MS, good=False)
    catch_up(store)
    (series,), _ = daily_series(store)["pm25"]
    assert series.values.tolist() == [20, 80]


def test_a_humidity_correction_does_not_hide_a_stuck_sensor(store):
    city = City(1)
    cube = city.history(city.sites(6), 3600 * (START + 240), 240)
    cube.series("pm25")[-24:, 3] = 17
    store_cube(store, cube)
    for name in cube.sites.ids:
        apply_correction(store, Chosen(node=name), PlantowerHumidity())
    catch_up(store)
    (episode,) = results.load(store, Faults).episodes
    assert (episode.node, episode.kind) == (cube.sites.ids[3], "stuck")
    assert "stuck at 17 µg/m³" in episode.evidence
    assert hourly(store, "pm25", 240)[episode.node][-20:] == [None] * 20
