"""The operator's own thresholds, on any quantity."""

import pytest

from airquilt.core.thresholds import Threshold, read_thresholds
from airquilt.core.times import HOUR_MS, now_ms
from airquilt.services.alerts.destinations import MQTT
from airquilt.services.alerts.review import BrokerState, review
from airquilt.services.alerts.thresholds import find_breaches
from airquilt.services.cycle import cycle_if_due
from airquilt.services.settings import change_settings
from airquilt.store import alerts, results
from airquilt.store.compaction import compact
from airquilt_agent.protocol.errors import InputError
from records import deliver, enrol


def test_thresholds_read_as_people_type_them_and_come_back_the_same():
    rules = read_thresholds("PM2.5>35.5 over 24h; Heat index ABOVE 32,\n temp < -5, temp below -5")
    assert rules == [
        Threshold("pm25", True, 35.5, 24),
        Threshold("heat_index", True, 32),
        Threshold("temperature", False, -5),
    ]
    assert read_thresholds(", ".join(map(str, rules))) == rules
    assert read_thresholds("off") == read_thresholds(" ") == []


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("noise 70", "write it like"),
        ("pm25 above 35,5", "'5' is no threshold"),
        ("noise above 70 over 48 h", "1 to 24 hours"),
        ("nosie above 70", "no node gives nosie"),
    ],
)
def test_a_threshold_that_could_never_be_met_is_refused(store, text, complaint):
    with pytest.raises(InputError, match=complaint):
        change_settings(store, {"thresholds": text})


def test_each_threshold_is_one_alert_that_is_told_once_and_closes_after_three_better_hours(store):
    first = now_ms() // HOUR_MS - 6
    for name, noise, volts in (("a", [50, 60, 80, 51, 52, 53], 3.9), ("b", [50, 61, 70, 51, 53, 52], 3.1)):
        enrol(store, name)
        weather = {"temperature (°C)": [31, 32, 33, 20, 21, 22], "humidity (%)": [68, 69, 70, 50, 51, 52]}
        deliver(store, name, {"noise (dBA)": noise, "battery (V)": [volts] * 6, **weather}, start=first)
    compact(store)
    text = "noise above 70, noise above 76 over 2 h, heat_index above 40, battery below 3.4, light above 5"
    settings = change_settings(store, {"thresholds": text})

    def after_hour(hour):
        results.save(store, find_breaches(store, settings, first + hour))
        review(store, BrokerState("", 0), now_ms=now_ms())
        return {
            a.cause.removeprefix("threshold: "): a.message
            for a in alerts.open_alerts(store)
            if "threshold" in a.cause
        }

    assert after_hour(2) == {
        "noise above 70": "noise is above 70 dBA at 1 of 2 sites. The highest is a, with 80.",
        "noise above 76 over 2 h": "The 2-hour mean of noise is above 76 dBA at 1 of 2 sites. "
        "The highest is a, with 77.03.",
        "heat_index above 40": "heat_index is above 40 °C at 2 of 2 sites. The highest is a, with 43.47.",
        "battery below 3.4": "battery is below 3.4 V at 1 of 2 sites. The lowest is b, with 3.1.",
    }
    assert len(after_hour(4)) == 4
    results.forget(store, type(find_breaches(store, settings, first)))
    cycle_if_due(store)
    review(store, BrokerState("", 0), now_ms=now_ms())
    told = [n.body["change"] for n in alerts.notices(store, MQTT, 100) if "threshold" in n.body["cause"]]
    assert sorted(told) == ["closed"] * 3 + ["opened"] * 4
