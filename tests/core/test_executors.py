import os

import numpy as np

from airquilt.analysis.model import Cube
from airquilt.core import executors
from airquilt.services.cycle import cycle_if_due
from airquilt.store import Store, results
from airquilt.store.results import CycleReport
from airquilt_sim.city import City
from records import store_cube
from rig import cli, free_port

CITY = City(2)


def cycle(folder, *runner):
    with Store(folder, create=True) as store, executors.task_runner(*runner) as map_tasks:
        cube = CITY.history(CITY.sites(6), np.datetime64("2022-03-01T00"), 24 * 3)
        store_cube(store, Cube(cube.times, ["pm25"], cube.sites, cube.series("pm25")[:, None]))
        cycle_if_due(store, map_tasks=map_tasks)
        return map_tasks, results.load(store, CycleReport).error


def test_a_pool_of_processes_gives_the_same_results(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 3)
    assert cycle(tmp_path / "here", 6) == (map, "")
    map_tasks, error = cycle(tmp_path / "pool", executors.POOL_FROM_NODES)
    assert (map_tasks is map, error) == (False, "")
    assert cli("export", "map", "--data", tmp_path / "pool") == cli(
        "export", "map", "--data", tmp_path / "here"
    )


def test_a_dask_cluster_that_is_away_fails_the_cycle_and_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(executors, "CONNECT_PATIENCE_S", 0.2)
    address = f"tcp://127.0.0.1:{free_port()}"
    assert f"the Dask cluster at {address} cannot be reached" in cycle(tmp_path, 6, address)[1]
