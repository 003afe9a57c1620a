"""The mathematics of AQInf and GEM, against slow and plain references."""

from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import entr

from airquilt.analysis.aqinf import gem
from airquilt.analysis.aqinf.affinity import Affinity, clipped_line, regress
from airquilt.analysis.aqinf.bins import entropy_bits, margins, one_hot
from airquilt.analysis.aqinf.fitting import HeldOut, descend, mean_entropy
from airquilt.analysis.aqinf.graph import FEW_PLACES, Graph, Weights
from airquilt.analysis.aqinf.history import History
from airquilt.analysis.aqinf.infer import Model
from airquilt.analysis.aqinf.places import Features, Places
from airquilt.analysis.model import HOUR, Cube, Sites


def scatter(rng, count):
    lat, lon, food = 50 + rng.random(count) / 5, 20 + rng.random(count) / 3, rng.poisson(9, count)
    return Sites([str(index) for index in range(count)], lat, lon, {"poi_food": food})


def cube_of(stations, **series):
    values = np.stack(list(series.values()), axis=1)
    return Cube(np.datetime64("2024-01-01") + np.arange(len(values)) * HOUR, list(series), stations, values)


def problem(count, seed=0):
    """A graph with gaps, weather and a place on a station, in which every coefficient is positive."""
    rng = np.random.default_rng(seed)
    stations, at = scatter(rng, 6), scatter(rng, count)
    at.lat[0], at.lon[0] = stations.lat[0], stations.lon[0]
    values, humidity = rng.gamma(4, 8, (2, 12, 6))
    values[rng.random(values.shape) < 0.2] = np.nan
    values[7], values[9, 0], values[10, 0] = np.nan, 30, np.nan
    cube = cube_of(stations, pm25=values, humidity=humidity)
    history = History(cube, "pm25")
    features = Features(history, at)
    affinity = Affinity(*(rng.uniform(0.2, 0.8, size) for size in (4, 3, 3)))
    window, pi = history.window(history.hours[-4:]), rng.uniform(0.5, 1.2, 7)
    return SimpleNamespace(
        cube=cube, at=at, history=history, features=features, places=Places(features, at),
        affinity=affinity, window=window, pi=pi,
    )  # fmt: skip


def solved(p):
    return Graph(p.history, p.window, Weights(p.places, p.affinity, p.pi)).solve(
        p.history.labels(p.window.hours)
    )


def dense_solution(p, without=None):
    """Write out every edge, with the stations as labelled nodes, and solve (D − W)·P = W·Y."""
    hours, count, a, squares = p.window.hours, len(p.places), p.affinity, p.pi**2
    labels = p.history.labels(hours)
    among = np.zeros((len(hours), count, len(hours), count))
    to_labels = np.zeros((len(hours), count, *labels.shape[:2]))
    for h, place in np.ndindex(len(hours), count):
        reporting = np.isfinite(p.history.values[hours[h]])
        if (own := reporting & (p.places.km[place] == 0)).any():
            to_labels[h, place, h] = own
            continue
        weights = reporting * np.exp(-(squares[:4] * a.place_slopes) @ p.places.differences[:, place])
        to_labels[h, place, h] = weights / weights.sum()
        for (one, other), change in zip(p.places.nearby.T, p.places.nearby_differences.T, strict=True):
            if one == place and without != "nearby":
                among[h, place, h, other] = np.exp(-np.sum(squares[:4] * a.place_slopes * change))
        links = zip(p.window.later, p.window.earlier, p.window.link_differences.T, strict=True)
        for later, earlier, change in links:
            if later == h and without != ("recent" if hours[later] - hours[earlier] <= 2 else "similar"):
                affinities = a.link_slopes * change + a.link_intercepts
                among[h, place, earlier, place] = np.exp(-np.sum(squares[4:] * affinities))
    among, to_labels = (part.reshape(len(hours) * count, -1) for part in (among, to_labels))
    laplacian = np.diag(among.sum(axis=1) + to_labels.sum(axis=1)) - among
    field = np.linalg.solve(laplacian, to_labels @ labels.reshape(-1, labels.shape[-1]))
    return field.reshape(len(hours), count, -1)


@pytest.mark.parametrize("count", [1, 7, FEW_PLACES + 5])
def test_harmonic_solution_matches_a_dense_solve(count):
    p = problem(count)
    field = solved(p)
    np.testing.assert_allclose(field, dense_solution(p), atol=1e-10)
    np.testing.assert_allclose(field[..., 1:].sum(axis=-1), 1)


@pytest.mark.parametrize("kind", ["nearby", "recent", "similar"])
def test_each_kind_of_edge_between_places_matters(kind):
    p = problem(7)
    assert np.abs(solved(p) - dense_solution(p, without=kind))[..., 0].max() > 0.1


def test_every_reporting_station_reaches_every_free_place():
    p = problem(7)
    graph = Graph(p.history, p.window, Weights(p.places, p.affinity, p.pi))
    reporting = p.history.reporting[p.window.hours]
    labels = np.zeros((*reporting.shape, 6))
    labels[-1] = np.diag(reporting[-1])
    assert ((graph.solve(labels)[-1, 1:] > 0) == reporting[-1]).all()


def test_an_hour_links_to_the_last_two_and_to_the_two_most_alike_before_them():
    values = np.array([[9, 1], [5, 6], [1, 9], [5, 4], [5, np.nan], [7, 7], [0, 0], [5, 5], [5, 5.0]])
    values[4] = np.nan
    history = History(cube_of(scatter(np.random.default_rng(0), 2), pm25=values), "pm25")
    assert sorted(history.links(7)[0]) == [1, 3, 5, 6]
    assert 4 not in history.links(5)[0]


def test_nearby_places_are_the_nearest_both_ways():
    p = problem(30)
    pairs = set(map(tuple, p.places.nearby.T))
    apart = np.hypot(p.at.lat[:, None] - p.at.lat, (p.at.lon[:, None] - p.at.lon) * np.cos(np.radians(50.1)))
    nearest = {(one, other) for one in range(30) for other in np.argsort(apart[one])[1:5]}
    assert pairs == nearest | {(other, one) for one, other in nearest}


def central_differences(objective, point):
    return [
        (objective(point + step)[0] - objective(point - step)[0]) / 2e-6 for step in 1e-6 * np.eye(len(point))
    ]


@settings(max_examples=10)
@given(st.integers(0, 1000))
def test_entropy_gradient_matches_finite_differences(seed):
    p = problem(7, seed)
    objective = mean_entropy(p.history, p.window, p.places, p.affinity)
    np.testing.assert_allclose(objective(p.pi)[1], central_differences(objective, p.pi), rtol=1e-4, atol=1e-7)


@settings(max_examples=10)
@given(st.integers(0, 1000))
def test_held_out_gradient_matches_finite_differences(seed):
    p = problem(7, seed)
    objective = HeldOut(p.history, p.features, p.affinity).squared_error
    np.testing.assert_allclose(objective(p.pi)[1], central_differences(objective, p.pi), rtol=1e-4, atol=1e-4)


def test_descent_lowers_the_entropy():
    p = problem(7)
    objective = mean_entropy(p.history, p.window, p.places, p.affinity)
    assert objective(descend(objective, np.ones(7)))[0] < objective(np.ones(7))[0] / 2


def test_a_held_out_station_never_sees_its_own_reading():
    p = problem(7)
    graph = Graph(
        p.history, p.window, Weights(Places(p.features, p.cube.sites, held_out=True), p.affinity, p.pi)
    )
    who = p.history.reporting[p.window.hours][..., None] * np.eye(6)
    field = graph.solve(who)
    assert not np.diagonal(field, axis1=1, axis2=2).any()
    np.testing.assert_allclose(field.sum(axis=-1), 1)


def test_entropy_is_the_sum_of_each_bins_binary_entropy():
    bits = entropy_bits(np.array([[1, 0, 0], [0.5, 0.5, 0], [0.25, 0.25, 0.5]]))
    np.testing.assert_allclose(bits, [0, 2, 2 * 0.811278 + 1], atol=1e-5)


def test_bins_and_margins():
    edges = np.array([0.0, 10, 20])
    np.testing.assert_array_equal(
        one_hot(np.array([0, 10, 20, np.nan]), edges), [[1, 0], [0, 1], [0, 1], [0, 0]]
    )
    np.testing.assert_allclose(margins(np.array([8.0]), np.array([[0.5, 0.5]]), edges), [[7], [11]])


def test_affinities_are_least_squares_lines_clipped_at_zero():
    x = np.arange(10.0)
    y = 2 + x / 2 + np.cos(x)
    np.testing.assert_allclose(clipped_line(x, y), np.polyfit(x, y, 1))
    assert clipped_line(x, 20 - x) == (0, 15.5)
    assert clipped_line(x, x - 3) == (1, 0)


def test_regression_finds_the_column_and_the_weather_that_matter():
    rng = np.random.default_rng(0)
    stations = scatter(rng, 60)
    damp, spell = 300 * (stations.lat - 50), 20 * rng.random((60, 1))
    humidity, pressure = damp + spell, 1000 + rng.normal(size=(60, 60))
    values = humidity + 50 * np.arcsinh(stations.features["poi_food"])
    history = History(cube_of(stations, pm25=values, humidity=humidity, pressure=pressure), "pm25")
    affinity = regress(history, Features(history, stations))
    food, by_humidity, by_pressure = affinity.place_slopes[2:]
    assert min(food, by_humidity) > 3 * by_pressure
    assert affinity.link_slopes[2] > 3 * affinity.link_slopes[3]


def order_by_solving_afresh(laplacian, pull, candidates):
    """GEM on the equations laplacian·P = pull, by overwriting a node's equation with its label."""
    laplacian, pull, left, order = laplacian.copy(), pull.copy(), list(candidates), []
    while left:
        shares = np.clip(np.linalg.solve(laplacian, pull), 0, 1)
        bits = (entr(shares) + entr(1 - shares)).sum(axis=1) / np.log(2)
        node = left.pop(bits[left].round(9).argmin())
        order.append(node)
        laplacian[node] = np.arange(len(pull)) == node
        pull[node] = np.arange(pull.shape[1]) == shares[node].round(9).argmax()
    return order


@settings(max_examples=25)
@given(st.integers(0, 1000), st.integers(1, 40), st.sampled_from([1, 3, 128]), st.sampled_from([0.1, 1]))
def test_fast_gem_matches_solving_afresh_at_each_step(seed, count, block, density):
    rng = np.random.default_rng(seed)
    edges = np.triu(rng.random((45, 45)) * (rng.random((45, 45)) < density), 1)
    pull = rng.random((45, 5)) ** 4
    laplacian = np.diag((edges + edges.T).sum(axis=1) + pull.sum(axis=1)) - edges - edges.T
    candidates = rng.permutation(45)[:count]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(gem, "_BLOCK", block)
        inverse = gem.inverse_among(sparse.csr_array(laplacian), candidates)
        fast = gem.labelling_order(inverse, np.linalg.solve(laplacian, pull)[candidates])
    assert list(candidates[fast]) == order_by_solving_afresh(laplacian, pull, candidates)


def test_rank_reverses_gem_on_the_whole_graph_with_its_links_to_the_past():
    p = problem(20)
    model = Model(p.cube, "pm25", p.at, "entropy")
    window = model.history.window(model.history.sample(1))
    graph = Graph(model.history, window, model.weights)
    field = graph.solve(model.history.labels(window.hours)[..., 1:])
    laplacian = graph.laplacian.toarray()
    first = len(laplacian) - 20
    nearest_first = first + np.argsort(model.weights.places.km.min(axis=1))
    slow = order_by_solving_afresh(laplacian, laplacian @ field.reshape(len(laplacian), -1), nearest_first)
    assert list(first + gem.rank(p.cube, "pm25", p.at, hours=1).order[::-1]) == slow
