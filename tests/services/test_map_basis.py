"""What a map says that it rests on."""

import numpy as np

from airquilt.analysis.model import Sites
from airquilt.services.analysis_input import load_analysis_input
from airquilt.services.maps.estimation import make_maps
from airquilt_sim.city import City
from records import START, store_cube


def test_one_reference_among_low_cost_sensors_does_not_vouch_for_a_map(store):
    city = City(1)
    sites = Sites((s := city.sites(5)).ids, s.lat, s.lon, reference=np.arange(5) < 1)
    store_cube(store, city.history(sites, 3600 * START, 24).only(["pm25", "noise"]))
    layers = make_maps(load_analysis_input(store), hours=1)
    assert {layer.name: layer.basis for layer in layers} == {
        "aqi": "uncorrected",
        "pm25": "uncorrected",
        "noise": "",
    }
