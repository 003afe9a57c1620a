"""A small town with known air, reference stations, and sensors that err as cheap ones do."""

import csv
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from airquilt import Cube, Sites

START = np.datetime64("2024-03-01T00", "h")
FIRST_HOUR = int(START.astype(int))


class Town(NamedTuple):
    """The cube's first `references` sites are the references. `truth` is (hour, site)."""

    cube: Cube
    truth: np.ndarray
    references: int

    @property
    def readings(self):
        return self.cube.values[:, 0]

    def error(self, values, hours=slice(None), sites=None):
        """Of (hour, site) values at the sensors, as a share of the mean."""
        sites = slice(self.references, None) if sites is None else sites
        return np.sqrt(np.nanmean(np.square(values - self.truth)[hours, sites])) / self.truth[hours].mean()


def mixed_town(seed=0, *, days=20, sensors=12, references=3, gain=1.7, growth=0.5, quantity="pm25"):
    rng, hours, count = np.random.default_rng(seed), 24 * days, sensors + references

    def wander(hours_alike, *shape):
        noise = gaussian_filter1d(rng.normal(size=(hours, *shape)), hours_alike, axis=0)
        return noise / noise.std()

    km = rng.uniform(-3, 3, (count, 2))
    truth = 20 * np.exp(0.5 * wander(8, 1) + 0.03 * wander(5, 2) @ km.T)
    humidity = (65 + 15 * np.cos(np.arange(hours) * np.pi / 12)[:, None] + 7 * wander(20, 1)).clip(20, 98)
    read = gain * truth * (1 + growth * ((humidity / 100) ** 2 - 0.4)) * rng.normal(1, 0.04, count)
    read[:, :references] = truth[:, :references]
    values = np.stack([read, humidity + 0 * read], axis=1) * rng.normal(1, 0.02, (hours, 2, count))
    names = [f"ref-{at}" for at in range(references)] + [f"s-{at:02}" for at in range(sensors)]
    sites = Sites(names, 50 + km[:, 0] / 111, 20 + km[:, 1] / 71, reference=np.arange(count) < references)
    return Town(
        Cube(START + np.arange(hours), [quantity, "humidity"], sites, values.round(2)), truth, references
    )


def import_town(rig, town, *options, sites=slice(None), hours=slice(None), name="town"):
    cube, folder = town.cube.select(sites=sites, hours=hours), rig.folder
    with (folder / f"{name}-stations.csv").open("w") as file:
        rows = zip(cube.sites.ids, cube.sites.lat, cube.sites.lon, cube.sites.reference * 1, strict=True)
        csv.writer(file).writerows([("station", "lat", "lon", "reference"), *rows])
    with (folder / f"{name}.csv").open("w") as file:
        writer = csv.writer(file)
        writer.writerow(["time", "station", f"{cube.quantities[0]} (ug/m3)", "humidity"])
        for hour, site in np.argwhere(np.isfinite(cube.values[:, 0])):
            writer.writerow([f"{cube.times[hour]}Z", cube.sites.ids[site], *cube.values[hour, :, site]])
    return rig.cli("import", folder / f"{name}.csv", "--stations", folder / f"{name}-stations.csv", *options)
