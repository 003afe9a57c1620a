"""This benchmark gives the figures on placement's goals in docs/figures.md.

    OMP_NUM_THREADS=1 uv run python benchmarks/placement_goals.py [--stations N] [FIRST_SEED CITIES]

Placement was tuned on the cities with seeds below 100. By default this reports on 24 others.
"""

import argparse
from collections import defaultdict
from collections.abc import Callable
from functools import partial

import numpy as np
import shapely

from airquilt import Cube, Sites, infer
from airquilt.analysis.exposure import people_per_cell
from airquilt.analysis.geometry import distances_km
from airquilt.analysis.grid import Grid
from airquilt.analysis.model import Floats, joined
from airquilt.analysis.placement.domain import Targets
from airquilt.analysis.placement.realised import realised_gain
from airquilt.core.areas import Area
from airquilt.services.analysis_input import AnalysisInput
from airquilt.services.placement.advice import Draft
from airquilt.services.placement.plan import Outline, Plan
from airquilt.services.placement.planning_input import PlanningInput
from airquilt.store.settings import Settings
from airquilt_sim.city import City

PICKS, DISTRICTS = 5, 9
QUANTITIES = ("pm25", "no2")
PLANNED, JUDGED, HOURS = np.datetime64("2026-03-01"), np.datetime64("2026-05-01"), 336
OVER_SHARES = (0.1, 0.4)  # Limits are set so that these shares of the town are over them.
APART_KM = 0.5  # A place over the limit is a find only this far from another sensor that is over it.


def districts_of(city: City) -> list[Area]:
    """Cut the town into districts. The inner ones tend to be more crowded."""
    rng, spots = np.random.default_rng(city.seed), city.sites(60).select(slice(-DISTRICTS, None))
    shapes = shapely.get_parts(shapely.voronoi_polygons(shapely.multipoints(np.c_[spots.lon, spots.lat])))
    shapes = shapely.intersection(shapes, city.area)
    outwards = shapely.distance(shapely.centroid(shapes), city.area.centroid) / np.sqrt(city.area.area)
    people = shapely.area(shapes) * np.exp(rng.normal(-3 * outwards, 0.7))
    people *= 300_000 / people.sum()
    return [
        Area(f"district {n}", "district", *each) for n, each in enumerate(zip(shapes, people, strict=True))
    ]


def farthest(stations: Sites, candidates: Sites) -> Sites:
    gap, chosen = distances_km(stations, candidates).min(axis=0), []
    for _ in range(PICKS):
        chosen.append(int(gap.argmax()))
        gap = np.minimum(gap, distances_km(candidates.select(chosen[-1:]), candidates)[0])
    return candidates.select(chosen)


class Trial:
    """Advice is given from two weeks of one city's readings, and judged by its true air in two later weeks."""

    def __init__(self, seed: int, stations: int) -> None:
        self.city = city = City(seed)
        self.stations, self.districts = city.sites(stations), districts_of(city)
        self.seen, self.later = (city.history(self.stations, end, HOURS) for end in (PLANNED, JUDGED))
        lon, lat = shapely.get_coordinates(city.area).T
        grid = Grid.around(lat, lon, cell_m=330, margin=0)  # Its cells are not those that are advised.
        cells = grid.cells()
        inside = shapely.contains_xy(city.area, cells.lon, cells.lat)
        self.cells = city.places(cells.lat[inside], cells.lon[inside])
        self.people = people_per_cell(self.districts, grid)[inside]
        self.within = np.array(
            [shapely.contains_xy(each.geometry, self.cells.lon, self.cells.lat) for each in self.districts]
        )
        self.truth = self.true_air(self.cells)

    def true_air(self, at: Sites) -> dict[str, Floats]:
        values = self.city.truth(self.later.times + np.timedelta64(30, "m"), at)
        return {name: values[:, self.later.quantities.index(name)] for name in QUANTITIES}

    def draft(self, quantity: str, goal: str, limit: float | None = None) -> Draft:
        """Advise as the command, the page and the cycle do."""
        recent = AnalysisInput(Settings(), self.seen, [], 0, self.city.land_use)
        cube = Cube(self.seen.times, [quantity], self.stations, self.seen.series(quantity)[:, None])
        terms = {"goal": goal, "count": PICKS, "limit": limit, "area": Outline.of(self.city.area), "moves": 0}
        return Draft(PlanningInput(recent, cube, districts=self.districts), Plan.model_validate(terms))

    def picks(self, draft: Draft) -> Sites:
        return self.city.places(*np.transpose([(site["lat"], site["lon"]) for site in draft.sites]))

    def grown(self, new: Sites) -> Cube:
        added = self.city.history(new, JUDGED, HOURS)
        sites, values = joined([self.stations, new]), np.dstack([self.later.values, added.values])
        return Cube(self.later.times, self.later.quantities, sites, values)

    def squared_errors(self, cube: Cube, quantity: str) -> Floats:
        return np.asarray(
            np.square(infer(cube, quantity, self.cells).mean - self.truth[quantity]).mean(axis=0)
        )

    def finds(self, new: Sites, quantity: str, limit: float) -> int:
        everyone = joined([self.stations, new])
        over = self.true_air(everyone)[quantity].mean(axis=0) > limit
        near = np.tril(distances_km(everyone, everyone) < APART_KM, -1)
        return int((over & ~(near & over).any(axis=1))[len(self.stations) :].sum())

    def scores(self, quantity: str) -> dict[str, tuple[float, float]]:
        """Return each goal's figure for the advice and for the farthest point, and two checks of stated gains."""
        measures: dict[str, Callable[[Floats], float]] = {
            "map": np.mean,
            "exposure": partial(np.average, weights=self.people),
            "districts": lambda errors: (self.within @ errors / self.within.sum(axis=1)).max(),
        }
        drafts = {goal: self.draft(quantity, goal) for goal in measures}
        picks = {goal: self.picks(draft) for goal, draft in drafts.items()}
        far = farthest(self.stations, drafts["map"].domain.candidates)
        before, by_far = (self.squared_errors(cube, quantity) for cube in (self.later, self.grown(far)))
        found = {}
        for goal, measure in measures.items():
            advised = self.squared_errors(self.grown(picks[goal]), quantity)
            ours, theirs = (
                100 * (1 - np.sqrt(measure(after) / measure(before))) for after in (advised, by_far)
            )
            found[f"{goal}, % of error"] = ours, theirs
        for share in OVER_SHARES:
            limit = float(np.quantile(self.truth[quantity].mean(axis=0), 1 - share))
            seeking = self.picks(self.draft(quantity, "limit", limit))
            counts = self.finds(seeking, quantity, limit), self.finds(far, quantity, limit)
            found[f"limit with {share:.0%} over, places found"] = counts
        found["promised and true, %"] = (
            100 * drafts["map"].sites[-1]["total_gain"],
            found["map, % of error"][0],
        )
        first = self.grown(picks["map"].select([0]))
        came = realised_gain(first, quantity, len(self.stations), Targets.alike(self.cells)) or 0
        true = 1 - np.sqrt(self.squared_errors(first, quantity).mean() / before.mean())
        found["first site, came and true, %"] = 100 * came, 100 * true
        return found


def print_row(label: str, pairs: Floats) -> None:
    """Print the means of (city, 2) `pairs`, their ratio, the lead in standard errors, and their correlation."""
    columns = np.column_stack([pairs, pairs[:, 0] - pairs[:, 1]])
    mean, error = columns.mean(axis=0), columns.std(axis=0, ddof=1) / np.sqrt(len(pairs))
    cells = [f"{mean[at]:.1f} ± {error[at]:.1f}" for at in range(2)]
    with np.errstate(divide="ignore", invalid="ignore"):  # The farthest point may find nothing at all.
        ratios = f"{mean[0] / mean[1]:.2f}", f"{mean[2] / error[2]:.1f}", f"{np.corrcoef(pairs.T)[0, 1]:.2f}"
    print(f"| {label} |", " | ".join([*cells, *ratios]), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first_seed", type=int, nargs="?", default=1000)
    parser.add_argument("cities", type=int, nargs="?", default=24)
    parser.add_argument("--stations", type=int, default=15)
    args, rows = parser.parse_args(), defaultdict(list)
    for trial in (Trial(args.first_seed + number, args.stations) for number in range(args.cities)):
        by_quantity = [trial.scores(quantity) for quantity in QUANTITIES]
        for label in by_quantity[0]:
            rows[label].append([each[label] for each in by_quantity])
    print("| Goal | Advised | Farthest | Ratio | Lead, in standard errors | Correlation |")
    for label, found in rows.items():
        print_row(label, np.mean(found, axis=1))
        for at, quantity in enumerate(QUANTITIES):
            print_row(f"  {quantity}", np.array(found)[:, at])


if __name__ == "__main__":
    main()
