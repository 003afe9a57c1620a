"""What commands and the API give for one fixed city, so that rearranging the code changes none of it.

After a change that is meant, run this with AIRQUILT_RENEW_GOLDEN=1 and read the difference in golden.json.
"""

import csv
import json
import os
from pathlib import Path

import numpy as np
import pytest

from airquilt.core.times import now_ms
from airquilt.store import Store, tokens
from airquilt.web.app import create_app
from airquilt_sim.city import City
from airquilt_sim.troubles import BROKEN, FIRE

GOLDEN = Path(__file__).with_name("golden.json")
SAMPLES = 5  # Of each long list, evenly spaced.
BY_THE_CLOCK = {"version", "made", "advice_version"}

COMMANDS = [
    "export readings --site harbour-1 --from 2026-03-01",
    "export hourly --from 2026-03-01T18:00",
    "export map --quantity pm25",
    "export forecast --site harbour-1",
    "export advice",
    "faults --all",
]
ROUTES = [
    "nodes",
    "node?node=harbour-1",
    "node/series?node=harbour-1&quantity=pm25",
    "sites",
    "map?quantity=aqi",
    "faults",
    "forecasts/skill?quantity=no2",
]


def write_city(folder):
    city = City(0)
    cube = city.history(city.sites(12), np.datetime64("2026-03-02T00"), 24 * 8)
    unix_s = cube.times.astype(float)
    for trouble in (BROKEN, FIRE):
        for row, quantity in enumerate(cube.quantities):
            cells = slice(-trouble.hours, None), row, trouble.site
            cube.values[cells] = trouble.alter(quantity, cube.values[cells], unix_s[cells[0]])
    with (folder / "city.csv").open("w") as file:
        writer = csv.writer(file)
        writer.writerow(["time", "station", "lat", "lon", "temperature", "no2 (ug/m3)", "pm25", "pm10"])
        rows = [cube.quantities.index(quantity) for quantity in ("temperature", "no2", "pm25", "pm10")]
        for column, place in enumerate(zip(cube.sites.ids, cube.sites.lat, cube.sites.lon, strict=True)):
            values = cube.values[:, rows, column].round(1)
            writer.writerows([f"{time}Z", *place, *row] for time, row in zip(cube.times, values, strict=True))
    return folder / "city.csv"


def leaves(value, path=""):
    """Each number and text by its path. A long list gives its length and some of its items."""
    if isinstance(value, dict):
        for key in sorted(value.keys() - BY_THE_CLOCK):
            yield from leaves(value[key], f"{path}.{key}")
    elif isinstance(value, list):
        yield f"{path} length", len(value)
        for at in sorted({*np.linspace(0, len(value) - 1, min(len(value), SAMPLES)).astype(int).tolist()}):
            yield from leaves(value[at], f"{path}[{at}]")
    else:
        yield path, value


def test_exports_and_answers_are_as_they_were(rig, tmp_path):
    rig.cli("import", write_city(tmp_path))
    found = {command: dict(leaves(rig.rows(*command.split()))) for command in COMMANDS}
    with Store(rig.data) as store:
        headers = {"Authorization": f"Bearer {tokens.issue(store, 'api', now_ms=now_ms())}"}
    client = create_app(rig.data).test_client()
    for route in ROUTES:
        with client.get(f"/api/v1/{route}", headers=headers) as response:
            assert response.status_code == 200
            found[route] = dict(leaves(response.json))
    if os.environ.get("AIRQUILT_RENEW_GOLDEN"):
        GOLDEN.write_text(json.dumps(found, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")
    golden = json.loads(GOLDEN.read_text(encoding="utf-8"))
    assert found.keys() == golden.keys()
    for name, expected in golden.items():
        # Linear algebra rounds differently from one processor to another.
        near = {
            path: pytest.approx(x, rel=0.01, abs=0.011) for path, x in expected.items() if type(x) is float
        }
        assert found[name] == expected | near, name
