"""The figures on forecasts with weather, and on tomorrow's chances, in docs/figures.md.

    OMP_NUM_THREADS=1 python benchmarks/weather.py NETWORK...

Each NETWORK is a folder with stations.csv and readings.csv.gz, whose stations measure PM2.5 and the weather.
The stand-in for a weather forecast is the weather that came, plus an error that grows with the lead.
As in the cycle, a forecast is fitted on 30 days, and what the weather does on the year before it.
"""

import argparse
from pathlib import Path

import numpy as np
from public_networks import files_of
from scipy.signal import lfilter

from airquilt import Cube, NotEnoughData, read_cube
from airquilt.analysis.forecasting import Forecaster, learn_weather
from airquilt.analysis.forecasting.exceedance import sampled
from airquilt.analysis.forecasting.tables import across_sites, held
from airquilt.analysis.model import Floats

ERROR_AT_24_HOURS = {"temperature": 1.5, "humidity": 10, "pressure": 1, "wind_east": 1.3, "wind_north": 1.3}
ERROR_MEMORY = 0.9
LEADS = np.arange(1, 49)
TOMORROW = range(12, 36)  # As seen from noon.
WINDOW_HOURS, YEAR_HOURS = 30 * 24, 365 * 24
EVERY_DAYS, REFIT_EVERY = 3, 5


def stand_in(cube: Cube) -> dict[str, Floats]:
    seen = {name: cube.series(name) for name in cube.quantities}
    if "wind_direction" in seen:
        bearing = np.radians(seen["wind_direction"])
        seen["wind_east"], seen["wind_north"] = -seen["wind_speed"] * [np.sin(bearing), np.cos(bearing)]
    chance, hours = np.random.default_rng(1), len(cube.times)
    valid, issued = (np.arange(hours)[:, None] + LEADS).clip(max=hours - 1), {}
    for name in sorted(ERROR_AT_24_HOURS.keys() & seen):
        error = lfilter([np.sqrt(1 - ERROR_MEMORY**2)], [1, -ERROR_MEMORY], chance.normal(size=hours))
        size = ERROR_AT_24_HOURS[name] * (0.5 + LEADS / 48)
        issued[name] = held(across_sites(seen[name]))[valid, 0] + size * error[valid]
    return issued


def report(folder: Path) -> None:
    cube = read_cube(*files_of(folder)).select(hours=slice(-2 * YEAR_HOURS, None))
    values, issued, horizons = cube.series("pm25"), stand_in(cube), sampled(TOMORROW)
    origins = range(max(2 * WINDOW_HOURS, len(values) - YEAR_HOURS), len(values) - 48, 24 * EVERY_DAYS)
    came = np.array([values[origin + np.array(TOMORROW)].mean(axis=0) for origin in origins])
    limit, model, said = np.nanquantile(came, 0.8), None, np.full((2, 2, *came.shape), np.nan)
    for row, origin in enumerate(origins):
        year, window = (slice(max(origin + 1 - back, 0), origin + 1) for back in (YEAR_HOURS, WINDOW_HOURS))
        try:
            if not model or row % REFIT_EVERY == 0:
                past = {name: table[year] for name, table in issued.items()}
                model = learn_weather(cube.select(hours=year), "pm25", horizons, past)
            for at, weather in enumerate(({}, {name: table[window] for name, table in issued.items()})):
                fit = Forecaster(
                    cube.select(hours=window), "pm25", horizons, weather=weather, weather_model=model
                )
                said[at, :, row] = np.array(fit.chance_over(limit, TOMORROW))[:, 0]
        except NotEnoughData:
            continue
    scored = np.isfinite(came + said.sum(axis=(0, 1)))
    over = came[scored] > limit
    for name, (mean, chance) in zip(("without", "with"), said[:, :, scored], strict=True):
        warned, bands = chance >= 0.5, np.digitize(chance, [0.1, 0.5])
        kept = ", ".join(
            f"{chance[bands == at].mean():.0%}: {over[bands == at].mean():.0%}" for at in np.unique(bands)
        )
        print(
            f"| {folder.name} | {name} | {np.sqrt(np.mean((mean - came[scored]) ** 2)):.1f} "
            f"| {1 - np.mean((chance - over) ** 2) / over.var():.2f} | {warned[over].mean():.0%} "
            f"| {(warned & ~over).sum() / max(warned.sum(), 1):.0%} | {kept} |"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", nargs="+", type=Path)
    networks = parser.parse_args().networks
    print("| Network | Weather | RMSE | Brier skill | Warned of | False warnings | Chance said: came |")
    print("|---" * 7 + "|")
    for network in networks:
        report(network)
