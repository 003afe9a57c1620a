"""Correction through the store and the commands."""

import numpy as np
import pytest

from airquilt.analysis.calibration.epa import epa_formula
from airquilt.core.basis import BASES, Basis
from airquilt.core.periods import Period
from airquilt.core.sensor_models import model_of
from airquilt.core.times import HOUR_MS, now_ms
from airquilt.intake.writer import Reading, write
from airquilt.quality.examination import examine_older
from airquilt.quality.query import query
from airquilt.services.analysis_input import catch_up, load_analysis_input
from airquilt.services.calibration.choosing import change_model
from airquilt.services.calibration.requests import ModelChange
from airquilt.services.nodes.fleet import node_rows
from airquilt.services.publishing.publisher import latest_message
from airquilt.store import Store, network
from airquilt.store.models import channel_models
from airquilt.store.settings import load_settings
from airquilt_agent.protocol.messages import BoardHealth
from airquilt_agent.protocol.quantities import Label
from mixed_town import FIRST_HOUR, import_town, mixed_town
from records import store_cube
from rig import csv_rows

PM25, HUMIDITY = Label("pm25", "ug/m3"), Label("humidity", "%")


def stored(rig, town, sites=None):
    """As a reader that writes nothing finds it."""
    with Store(rig.data) as store:
        return query(store, Period.of_hours(FIRST_HOUR, FIRST_HOUR + len(town.truth) - 1), sites, ["pm25"])


def bases(hourly, sites):
    return {BASES[code] for code in np.unique(hourly.basis[..., sites])}


def test_an_import_alone_corrects_all_history_and_everything_says_so(rig):
    town = mixed_town(days=45)
    import_town(rig, town)
    hourly = stored(rig, town)
    np.testing.assert_allclose(hourly.raw.values[:, 0], town.readings)
    for hours in (slice(240), slice(-240, None)):
        assert town.error(hourly.in_use.values[:, 0], hours) < 0.12
    assert (bases(hourly, slice(3)), bases(hourly, slice(3, None))) == ({"reference"}, {"network-corrected"})
    np.testing.assert_array_equal(
        stored(rig, town, ["s-02"]).corrected.values, hourly.corrected.values[..., [5]]
    )

    rows = rig.rows("export", "hourly", "--site", "s-02", "--to", "2024-03-02")
    assert {(row["quantity"], row["basis"] or "") for row in rows} == {
        ("pm25", "network-corrected"),
        ("humidity", ""),
    }
    cells = [
        row
        for row in csv_rows(rig.cli("map", "--quantity", "pm25", "--cell", 1000, "--format", "csv"))
        if row["value"]
    ]
    assert {row["basis"] for row in cells} == {"network-corrected"}
    assert np.median([float(row["value"]) for row in cells]) == pytest.approx(town.truth[-1].mean(), rel=0.1)
    ahead = rig.rows("forecast", "--site", "ref-0", "--site", "s-02")
    assert {(row["station"], row["basis"]) for row in ahead if row["quantity"] in ("pm25", "aqi")} == {
        ("ref-0", "reference"),
        ("s-02", "network-corrected"),
    }
    (model,) = rig.rows("corrections")
    assert (model["sensors"], model["references"], model["basis"]) == (12, 3, "network-corrected")
    assert model["rmse_after"] < 0.1 * model["rmse_before"]

    rig.cli("config", "network_correction", "false")
    hourly = stored(rig, town)
    assert bases(hourly, slice(3, None)) == {"uncorrected"}
    np.testing.assert_array_equal(hourly.corrected.values, hourly.raw.values)


def test_references_that_come_late_are_taken_in_and_carry_on_and_their_undoing_leaves_no_trace(rig):
    town = mixed_town(days=75, sensors=6)
    import_town(rig, town, sites=slice(3, None))
    assert "No reference within" in rig.rows("corrections")[0]["reason"]
    import_town(rig, town, sites=slice(3), hours=slice(24 * 14), name="references")
    hourly = stored(rig, town)
    assert bases(hourly, slice(3, None)) == {"network-corrected"}
    assert town.error(hourly.corrected.values[:, 0], slice(-240, None)) < 0.13
    assert "fallen silent" in rig.rows("corrections")[0]["reason"]
    rig.cli("imports", "--undo", 2, "--yes")
    assert bases(stored(rig, town), slice(None)) == {"uncorrected"}


def test_a_fit_carries_on_even_if_the_recent_weeks_were_examined_first(store):
    town = mixed_town(days=60, sensors=4)
    town.readings[24 * 12 :, :3] = np.nan
    store_cube(store, town.cube)
    last = load_analysis_input(store).last
    assert set(load_analysis_input(store).count_bases(["pm25"], 1)) == {"uncorrected"}
    while examine_older(store, load_settings(store), last):
        pass
    assert set(load_analysis_input(store).count_bases(["pm25"], 1)) == {"network-corrected"}


def test_an_agent_names_its_drivers_and_the_operator_has_the_last_word(wire):
    def restart():
        node.crash()
        node.health.boards = [BoardHealth("roof", driver="pms5003t"), BoardHealth("own", driver="json")]
        wire.drain()
        return {channel.name: channel.model for channel in channel_models(wire.store)}

    node = wire.node()
    assert restart() == {"roof": "pms5003", "own": "unknown"}
    change_model(wire.store, ModelChange(node="a", channel="roof", to="old batch"))
    assert restart() == {"roof": "old-batch", "own": "unknown"}


def deliver(store, town, model_of_site, hours=slice(None), **options):
    sites, cube = town.cube.sites, town.cube
    for at, name in enumerate(sites.ids):
        if not network.find_node(store, name):
            site = network.Site(name, sites.lat[at], sites.lon[at], reference=bool(sites.reference[at]))
            network.enrol(store, name, site, since_ms=0, now_ms=0)
    ids = [network.get_node(store, name).id for name in sites.ids]
    readings = [
        Reading(
            node,
            "main",
            (FIRST_HOUR + hour) * HOUR_MS,
            HOUR_MS,
            dict(zip((PM25, HUMIDITY), cube.values[hour, :, at].tolist(), strict=True)),
            model_of_site(at),
        )
        for hour in range(len(cube.times))[hours]
        for at, node in enumerate(ids)
    ]
    write(store, readings, **options)


@pytest.mark.parametrize("database", ["sqlite", "postgresql"], indirect=True)
def test_models_are_fitted_apart_live_and_a_revision_is_taken_in(store):
    town, period = mixed_town(days=8, sensors=16), Period.of_hours(FIRST_HOUR, FIRST_HOUR + 8 * 24 - 2)
    town.readings[:, -3:] *= 0.3  # A few sensors of a model that reads low, among many that read high.
    town.readings[-40:, 4] = 33.0

    def model(at):
        return "sds011" if at >= 16 else "pms5003"

    deliver(store, town, model, slice(-1))
    catch_up(store)
    hourly = query(store, period, quantities=["pm25"])
    assert np.flatnonzero(hourly.flag.any(axis=(0, 1))).tolist() == [4]
    assert hourly.marks(0, 4)[-1] == "stuck"
    errors = hourly.in_use.values[:, 0] / town.truth[:-1] - 1
    assert np.abs(np.nanmean(errors, axis=0)).max() < 0.2

    deliver(store, town, model, slice(-1, None))  # This hour has not been examined.
    message = latest_message(node_rows(store, now_ms=now_ms(), name="s-15")[0])
    assert message["pm25"] == pytest.approx(town.truth[-1, -1], rel=0.2)
    assert message["basis"] == {"pm25": "network-corrected"}

    town.readings[:, :3] *= 0.8
    deliver(store, town, model, revise=True)
    catch_up(store)
    revised = query(store, period, quantities=["pm25"]).in_use.values
    assert np.nanmean(revised[..., 3:] / hourly.in_use.values[..., 3:]) == pytest.approx(0.8, abs=0.03)


@pytest.mark.parametrize("fire", [150, 300, 1500])
def test_a_fire_at_one_sensor_keeps_its_excess_before_anyone_confirms_it(store, fire):
    town, period = mixed_town(days=8), Period.of_hours(FIRST_HOUR, FIRST_HOUR + 8 * 24 - 1)
    town.readings[-20:-17, 6] += (excess := fire * np.array([0.9, 1.1, 1]))
    store_cube(store, town.cube)
    catch_up(store)
    hourly = query(store, period, ["s-03"], ["pm25"])
    assert (bases(hourly, 0), hourly.marks(0, 0)[-20:-17]) == ({"network-corrected"}, ["unconfirmed"] * 3)
    assert hourly.in_use.values[-20:-17, 0, 0] - town.truth[-20:-17, 6] == pytest.approx(excess, abs=6)


def test_the_operator_comes_first(rig):
    import_town(rig, town := mixed_town(days=8))
    rig.cli("calibrate", "s-00", "s-01", "--quantity", "pm25", "--gain", 0.5)
    hourly = stored(rig, town)
    assert bases(hourly, slice(3, 5)) == {"calibrated"}
    np.testing.assert_allclose(hourly.corrected.values[:, 0, 3:5], town.readings[:, 3:5] / 2)


def test_the_operator_can_name_models_that_the_file_does_not(rig):
    town = mixed_town(days=8)
    town.readings[:, -4:] *= 0.6
    import_town(rig, town)
    rig.cli("sensor-model", "SPS 30", *town.cube.sites.ids[-4:])
    rig.cli("sensor-model", "PMS7003", "--instead-of", "unknown")
    assert [(row["model"], row["sensors"]) for row in rig.rows("corrections")] == [
        ("pms5003", 8),
        ("sps30", 4),
    ]
    assert town.error(stored(rig, town).corrected.values[:, 0]) < 0.13
    assert "no node has" in rig.cli("calibrate", "--model", "sds011", "--epa-humidity", fails=True)


@pytest.mark.parametrize(
    ("model", "asked", "expected", "basis"),
    [
        ("purpleair-atm", False, 289.526, Basis.FORMULA),
        ("purpleair-cf1", False, 158.64, Basis.FORMULA),
        ("purpleair-cf1", True, 158.64, Basis.FORMULA),
        ("sck2", False, 300, Basis.UNCORRECTED),
        ("sck2", True, 158.64, Basis.FORMULA),
        ("pms5003", False, 300, Basis.UNCORRECTED),
        ("pms5003", True, 289.526, Basis.FORMULA),
        ("airgradient-corrected", False, 300, Basis.FORMULA),
    ],
)
def test_only_a_purpleair_takes_a_formula_unasked_and_each_takes_its_own(rig, model, asked, expected, basis):
    with Store(rig.data, create=True) as store:
        network.enrol(store, "a", network.Site("a"), since_ms=0, now_ms=0)
        node, start_ms = network.get_node(store, "a").id, FIRST_HOUR * HOUR_MS
        write(
            store,
            [Reading(node, "pm", start_ms + at * HOUR_MS, HOUR_MS, {PM25: 300}, model) for at in (0, 1)],
        )
        write(store, [Reading(node, "air", start_ms, HOUR_MS, {HUMIDITY: 50})])
    if asked:
        rig.cli("calibrate", "a", "--epa-humidity")
    elif model.endswith("corrected"):
        assert "already corrected" in rig.cli("calibrate", "a", "--epa-humidity", fails=True)
    rows = rig.rows("export", "hourly", "--quantity", "pm25")
    assert [(row["corrected"], row["basis"]) for row in rows] == [(pytest.approx(expected), basis.word)] * 2
    # The second hour has no humidity.
    assert [bool(row["flag"]) for row in rows] == [False, expected != 300]
    assert rig.node("a")["latest"]["pm25"]["basis"] == basis.word


@pytest.mark.parametrize(("first", "last"), [("CF1", "ATM"), ("ATM", "CF1")])
def test_a_purpleair_file_takes_the_right_formula_whether_or_not_its_names_are_swapped(rig, first, last):
    (file := rig.folder / "smoke.csv").write_text(
        f"created_at,entry_id,PM1.0_{first}_ug/m3,PM2.5_{first}_ug/m3,PM10.0_{first}_ug/m3,UptimeMinutes,"
        f"RSSI_dbm,Temperature_F,Humidity_%,PM2.5_{last}_ug/m3\n"
        "2019-03-04 00:01:07 UTC,1,200,300,320,1891,-61,83,50,200\n"
    )
    rig.cli("import", file, "--period", 120)
    (row,) = rig.rows("export", "hourly", "--quantity", "pm25")
    assert (row["raw"], row["corrected"]) == (200, pytest.approx(0.786 * 200 - 0.0862 * 50 + 5.75))


def test_a_real_purpleair_file_takes_the_formula(rig, shared):
    rig.cli("import", shared / "data/files/purpleair.csv")
    pm25, humidity = (rig.rows("export", "hourly", "--quantity", name) for name in ("pm25", "humidity"))
    right = epa_formula(*(np.array([row["raw"] for row in rows]) for rows in (pm25, humidity)), cf1=True)
    assert [row["corrected"] for row in pm25] == pytest.approx(right)


@pytest.mark.parametrize(
    ("channel", "model"),
    [
        ("atm b", "purpleair-atm"),
        ("kerb/cf1", "purpleair-cf1"),
        ("SDS011 1234", "sds011"),
        ("pms5003t-2", "pms5003"),
        ("sensor 12", "unknown"),
        ("file", "unknown"),
    ],
)
def test_a_channels_name_can_tell_its_model(channel, model):
    assert model_of(channel, None) == model
