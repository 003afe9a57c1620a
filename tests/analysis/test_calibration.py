import numpy as np
import pytest

import airquilt
from airquilt.analysis.calibration import Correction, GainOffset, PlantowerHumidity, Refused, fit_colocation
from airquilt_agent.protocol.errors import InputError

HOURS = 14 * 24
TIMES = np.datetime64("2026-03-01T00", "h") + np.arange(HOURS).astype("timedelta64[h]")
RNG = np.random.default_rng(0)
TRUTH = np.repeat(RNG.uniform(10, 50, 14), 24) * RNG.uniform(0.6, 1.4, HOURS)
TEMPERATURE = RNG.uniform(5, 20, HOURS)
NOISE = RNG.normal(size=HOURS)
SIGNALS = {"no2_raw": 200 + 3 * TRUTH + 2 * TEMPERATURE + NOISE, "temperature": TEMPERATURE}


def rmse(estimate, truth):
    return np.sqrt(np.nanmean((estimate - truth) ** 2))


@pytest.fixture(scope="module")
def uci(shared):
    folder = shared / "data/networks/uci_airquality"
    return airquilt.read_cube(folder / "readings.csv.gz", folder / "stations.csv")


@pytest.mark.parametrize(("quantity", "month", "year"), [("co", 350, 1080), ("no2", 13.5, 25.5)])
def test_two_weeks_beside_a_real_reference(uci, quantity, month, year):
    signals = {name: uci.series(name)[:, 0] for name in uci.quantities}
    reference = uci.series(quantity)[:, 1]
    early = {name: column[:HOURS] for name, column in signals.items()}
    corrected, _ = fit_colocation(uci.times[:HOURS], early, reference[:HOURS], quantity).model.apply(signals)
    assert np.isfinite(corrected[np.isfinite(signals["co_raw"])]).all()
    assert rmse(corrected[HOURS : 44 * 24], reference[HOURS : 44 * 24]) <= month
    assert rmse(corrected[HOURS:], reference[HOURS:]) <= year


@pytest.mark.parametrize(
    ("name", "response"),
    [
        ("no2_raw", lambda ug: 200 + 3 * ug),
        ("no2_raw", lambda ug: 900 * ug**-0.7),
        ("no2", lambda ug: ug / 2 - 9),
    ],
    ids=["electrochemical", "metal oxide", "own reading"],
)
def test_a_sensors_law_holds_beyond_the_fitted_range_and_is_marked_there(name, response):
    signals = {name: response(TRUTH * (1 + 0.02 * NOISE)), "temperature": TEMPERATURE}
    model = fit_colocation(TIMES, signals, TRUTH, "no2").model
    corrected, outside = model.apply({name: response(np.array([30.0, 200.0])), "temperature": 12})
    assert corrected == pytest.approx([30, 200], rel=0.05)
    assert outside.tolist() == [False, True]


def test_a_short_circuit_gives_no_concentration():
    model = fit_colocation(TIMES, {"no2_raw": 900 * TRUTH**-0.7}, TRUTH, "no2").model
    assert np.isnan(model.apply({"no2_raw": [0, -1, 80]}).values).tolist() == [True, True, False]


def test_a_day_is_predicted_without_its_own_reference():
    spoiled = TRUTH + 8 * (np.arange(HOURS) < 24)
    signals = {"no2": SIGNALS["no2_raw"]}
    clean, other = (
        fit_colocation(TIMES, signals, reference, "no2").held_out for reference in (TRUTH, spoiled)
    )
    assert clean[:24] == pytest.approx(other[:24])
    assert clean[48:] != pytest.approx(other[48:])


def test_metrics_stand_beside_the_epa_targets():
    fit = fit_colocation(TIMES, SIGNALS, TRUTH, "no2")
    slope, intercept = np.polyfit(TRUTH, fit.held_out, 1)
    expected = [rmse(fit.held_out, TRUTH), np.corrcoef(TRUTH, fit.held_out)[0, 1] ** 2, slope, intercept]
    assert [metric.value for metric in fit.metrics] == pytest.approx(expected)
    assert [metric.target for metric in fit.metrics] == ["≤ 28.2", "≥ 0.7", "0.65 to 1.35", "-9.4 to 9.4"]
    assert all(metric.met for metric in fit.metrics)
    assert fit_colocation(TIMES, SIGNALS, TRUTH, "no2", reference_c=0).metrics[0].target == "≤ 30.8"
    assert fit_colocation(TIMES, SIGNALS, TRUTH, "so2").metrics[0].met is None


def test_particles_are_judged_on_daily_means():
    fit = fit_colocation(TIMES, {"pm25": 2 * TRUTH + 8 * NOISE}, TRUTH, "pm25")
    assert fit.averaging_hours == 24
    assert fit.metrics[0].value == pytest.approx(
        rmse(*(x.reshape(14, 24).mean(1) for x in (fit.held_out, TRUTH)))
    )
    assert fit.metrics[0].high == pytest.approx(0.3 * TRUTH.mean())


def test_patchy_constant_and_unrelated_signals_are_left_out():
    extras = {"humidity": np.where(NOISE > 1, NOISE, np.nan), "co_raw": np.ones(HOURS), "battery": NOISE}
    assert fit_colocation(TIMES, SIGNALS | extras, TRUTH, "no2").model.inputs == ("no2_raw", "temperature")


@pytest.mark.parametrize(
    ("signals", "reference", "reason"),
    [
        (SIGNALS, np.where(np.arange(HOURS) < 100, TRUTH, np.nan), "too short: .* 100 hours"),
        (SIGNALS, np.where(np.arange(HOURS) < 144, TRUTH, np.nan), "too short: .* 6 days"),
        (SIGNALS, np.full(HOURS, np.nan), "too short: .* 0 hours"),
        (SIGNALS, np.ones(HOURS), "reference's no2 never changed"),
        ({"no2_raw": np.ones(HOURS), "temperature": TEMPERATURE}, TRUTH, "no2_raw never changed"),
        ({"temperature": TEMPERATURE}, TRUTH, "neither no2 nor a signal"),
    ],
)
def test_refusals_give_the_reason(signals, reference, reason):
    with pytest.raises(Refused, match=reason):
        fit_colocation(TIMES, signals, reference, "no2")


def test_a_poor_fit_is_refused_but_can_be_looked_at():
    with pytest.raises(Refused, match="too poor") as refusal:
        fit_colocation(TIMES, {"no2_raw": NOISE}, TRUTH, "no2")
    assert refusal.value.fit.held_out.shape == TRUTH.shape
    assert not refusal.value.fit.metrics[1].met


def test_the_epa_humidity_correction():
    corrected, _ = PlantowerHumidity().apply({"pm25": [20, 40, 100, 235, 300], "humidity": 50})
    assert corrected == pytest.approx([11.92, 27.64, 80.04, 200.04, 289.53], abs=0.01)
    assert PlantowerHumidity().apply({"pm25": 0, "humidity": 95}).values == 0


def test_gain_and_offset():
    assert GainOffset("temperature", 2, -30).apply({"temperature": 10}).values == -10
    assert GainOffset("humidity", offset=5).apply({"humidity": 98}).values == 100
    assert GainOffset("wind_direction", offset=20).apply({"wind_direction": 350}).values == 10
    assert GainOffset("no2", 0.5, -3, signal="no2_raw").describe() == "no2 = 0.5 × no2_raw − 3"
    for gain in (0, np.nan):
        with pytest.raises(InputError, match="gain"):
            GainOffset("pm25", gain)


@pytest.mark.parametrize(
    "correction",
    [
        GainOffset("pm25", 0.5, 1),
        PlantowerHumidity(),
        GainOffset("pm25", 1, 2, formula=PlantowerHumidity(cf1=True)),
        fit_colocation(TIMES, SIGNALS, TRUTH, "no2").model,
    ],
)
def test_every_kind_survives_json_and_keeps_shapes_and_gaps(correction):
    restored = Correction.from_json(correction.to_json())
    assert restored == correction
    assert restored.quantity in restored.describe()
    values = {name: np.full((3, 2, 4000), 40.0) for name in correction.inputs}
    values[correction.inputs[0]][1, 0, 7] = np.nan
    corrected, outside = restored.apply(values)
    assert np.argwhere(np.isnan(corrected)).tolist() == [[1, 0, 7]]
    assert np.nanmax(corrected) == pytest.approx(np.nanmin(corrected))
    assert not outside[1, 0, 7]
    assert np.isnan(restored.apply({"noise": [1, 2]}).values).tolist() == [True, True]


@pytest.mark.parametrize("text", ["", "[]", "3", '{"kind": "spline"}', '{"kind": "colocation"}'])
def test_a_damaged_record_is_explained(text):
    with pytest.raises(InputError, match="not a saved correction"):
        Correction.from_json(text)
