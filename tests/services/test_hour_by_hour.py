"""A large network's cycle keeps its fits for the day. Its results must be those of working from scratch."""

import time

import numpy as np
import pytest

from airquilt.analysis import faults
from airquilt.analysis.learned import Learned
from airquilt.analysis.model import Cube
from airquilt.core.periods import Period
from airquilt.core.times import HOUR_MS
from airquilt.quality.query import query
from airquilt.quality.verdicts import Faults, pass_verdict
from airquilt.services import cycle
from airquilt.services.analysis_input import catch_up
from airquilt.services.maps.layers import Layer, SiteForecasts
from airquilt.services.results import Patterns, Trends
from airquilt.store import overlays, results
from airquilt.store.results import CycleReport, Rest
from airquilt.store.staleness import changed
from airquilt_sim.city import City
from records import START, store_cube

HOURS = 24 * 21
MIDNIGHT = HOURS - 24
QUANTITIES = ["temperature", "pm25", "no2"]


def town():
    city = City(3)
    whole = city.history(city.sites(40), 3600 * (START + HOURS), HOURS)
    cube = Cube(whole.times, QUANTITIES, whole.sites, np.stack([*map(whole.series, QUANTITIES)], axis=1))
    temperature, pm25, no2 = cube.values.swapaxes(0, 1)
    temperature[24 * 11 :, 1] += 7  # Older than the days that are seen again.
    no2[MIDNIGHT + 2 :, 2] = no2[MIDNIGHT + 2, 2]
    pm25[MIDNIGHT + 9 :, 3] += 300
    temperature[24 * 3 : 24 * 4, 4] = 99
    return cube


def test_new_hours_are_judged_as_a_whole_examination_would_judge_them():
    cube, learned = town(), Learned()
    for hours in range(MIDNIGHT + 1, HOURS + 1, 4):
        so_far = cube.select(hours=slice(hours))
        found, whole = faults.examine_on(so_far, learned=learned), faults.examine(so_far)
        unconfirmed = found.kind == faults.Kind.UNCONFIRMED
        for ours, theirs in ((found.flagged, whole.flagged), (unconfirmed, whole.unconfirmed)):
            assert (ours != theirs).sum() <= 0.05 * theirs.sum() + 3
    assert np.isnan(found.expected[100, 0, 0])  # That hour was not looked at again.
    assert found.flagged[-1, 0, 1]
    assert found.flagged[-1, 2, 2]
    assert unconfirmed[-1, 1, 3]


def test_a_change_to_an_earlier_day_has_everything_examined_again():
    cube, learned = town(), Learned()
    faults.examine_on(cube.select(hours=slice(MIDNIGHT + 1)), learned=learned)
    cube.values[24 * 5 : 24 * 6, 0, 7] += 12
    found = faults.examine_on(cube, learned=learned)
    assert found.flagged[24 * 5 : 24 * 6, 0, 7].all()
    assert (found.kind == faults.examine(cube).kind).all()


def test_cycles_hour_by_hour_agree_with_one_from_scratch(store, monkeypatch):
    def run(hours, learned):
        monkeypatch.setattr(time, "time_ns", lambda: ((START + hours) * HOUR_MS + 60_000) * 10**6)
        cycle.cycle_if_due(store, learned=learned)
        report = results.load(store, CycleReport)
        assert (report.error, report.hour_ms) == ("", (START + hours - 1) * HOUR_MS)
        return (
            query(store, Period.of_hours(START, START + hours - 1)).flag,
            {
                (e.node, *e.quantities, e.start_ms)
                for e in results.load(store, Faults).episodes
                if e.hours > 5
            },
            results.load(store, SiteForecasts),
            results.load(store, Layer, "no2"),
            results.load(store, Patterns, "hosvd"),
        )

    store_cube(store, cube := town())
    monkeypatch.setattr(cycle, "KEEP_FROM_NODES", 10)
    advised, learned = [], Learned()
    monkeypatch.setattr(cycle, "renew", lambda *_: advised.append(1))
    for hours in (MIDNIGHT + 1, MIDNIGHT + 2, MIDNIGHT + 14):
        flags, episodes, ahead, layer, patterns = run(hours, learned)
    assert len(advised) == 1

    store.put("examined", {})
    changed(store)
    their_flags, their_episodes, their_ahead, their_layer, their_patterns = run(hours, None)
    assert (flags != their_flags).sum() <= 0.05 * np.count_nonzero(their_flags)
    assert episodes == their_episodes
    assert len(episodes) >= 3
    for ours, theirs in ((ahead, their_ahead), (layer, their_layer)):
        width = theirs.high - theirs.low
        assert (np.isnan(ours.mean) == np.isnan(theirs.mean)).all()
        assert np.nanmean(np.abs(ours.mean - theirs.mean)) < 0.05 * np.nanmean(width)
        assert np.nanmean(ours.high - ours.low) == pytest.approx(np.nanmean(width), rel=0.1)
    assert np.mean(np.equal(patterns.chart.unusual, their_patterns.chart.unusual)) > 0.98

    # The operator's word on an earlier day reaches all that was learned.
    start_ms = (START + 48) * HOUR_MS
    pass_verdict(store, cube.sites.ids[9], ["no2"], start_ms, start_ms + 24 * HOUR_MS, good=False)
    run(hours, learned)
    assert len(advised) == 3


def test_kept_fits_do_not_outlast_a_ruling_or_a_change_that_a_command_saw_first(store, monkeypatch):
    def fitted_again():
        advised.clear()
        cycle.cycle_if_due(store, learned=learned)
        assert results.load(store, CycleReport).error == ""
        return bool(advised)

    whole = town().only(["no2"]).select(sites=np.arange(40) < 8)
    late = whole.select(hours=slice(48, 72))
    late.values = late.values.copy()
    whole.values[48:72] = np.nan
    store_cube(store, whole)
    advised, learned, now_ms = [], Learned(), (START + HOURS - 9) * HOUR_MS
    monkeypatch.setattr(time, "time_ns", lambda: now_ms * 10**6)
    monkeypatch.setattr(cycle, "KEEP_FROM_NODES", 5)
    monkeypatch.setattr(cycle, "renew", lambda *_: advised.append(1))
    assert fitted_again()
    changed(store)
    assert not fitted_again()

    store_cube(store, late)
    catch_up(store)
    assert fitted_again()

    # Examination does not see the answer to an alert. Trends are resting when it comes, and follow later.
    report = results.load(store, CycleReport)
    report.daily[Trends.kind] = Rest(report.daily[Trends.kind].day, now_ms + 1)
    results.save(store, report)
    ruled = whole.sites.ids[5], "no2", START * HOUR_MS, now_ms
    overlays.add_verdict(store, *ruled, good=False, answers="unconfirmed", now_ms=now_ms)
    assert fitted_again()
    now_ms += HOUR_MS
    assert not fitted_again()
    assert results.made_ms(store, Trends) == now_ms
