"""What a plan is made from: the sensors that stand now, their readings in all seasons, and the land around."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from airquilt.analysis.model import Cube, Floats, NotEnoughData, Sites, joined
from airquilt.analysis.placement.terms import PrevailingWind
from airquilt.analysis.stations import require_mappable, usable
from airquilt.core.areas import Area
from airquilt.core.periods import Period
from airquilt.core.times import HOUR_MS, local_date, now_ms
from airquilt.quality.examination import first_day, older_days_due
from airquilt.quality.query import query
from airquilt.services.analysis_input import AnalysisInput, catch_up, load_analysis_input
from airquilt.services.history.periods import record
from airquilt.services.land_use import load_land_use, with_land_use
from airquilt.services.maps.estimation import mapped_quantities
from airquilt.services.placement.decisions import Decision, load_decisions, positions
from airquilt.services.placement.plan import Plan
from airquilt.store import Store, hours, network, weather
from airquilt.store.areas import load_areas
from airquilt.store.network import Deployment
from airquilt.store.settings import load_settings
from airquilt_agent.protocol.quantities import POLLUTANTS

RECORD_DAYS = 3 * 365  # Older readings tell of sources that have since changed.
SAMPLE_DAYS, MOST_SAMPLES, FEWEST_SAMPLES = 2, 32, 8
MOST_VALUES = 10_000_000  # A large network is sampled less often, down to the fewest.


@dataclass
class PlanningInput:
    """`cube` has the planned quantities at the outdoor sites that hold a sensor, or soon will.

    Its hours are a sample of the record, in the order of the seasons, so its times mean nothing.
    `span` says in words which readings those are. The `fixed` nodes are never advised to move.
    """

    recent: AnalysisInput
    cube: Cube
    node_at: dict[str, str] = field(default_factory=dict)
    span: str = ""
    wind: PrevailingWind | None = None
    districts: list[Area] = field(default_factory=list)
    decisions: list[Decision] = field(default_factory=list)
    fixed: set[str] = field(default_factory=set)


def recent_input(store: Store) -> AnalysisInput:
    """Load the recent weeks, which may be empty, with the flags of the whole record brought up to date."""
    try:
        recent = load_analysis_input(store)
    except NotEnoughData:
        cube = Cube([], [], Sites([], [], []), np.empty((0, 0, 0)))
        return AnalysisInput(load_settings(store), cube, [], now_ms() // HOUR_MS, load_land_use(store))
    catch_up(store, (recent.last - 24 * RECORD_DAYS) * HOUR_MS, 24 * first_day(recent.last) * HOUR_MS - 1)
    return recent


def standing(store: Store, recent: AnalysisInput) -> list[Deployment]:
    """Return the outdoor deployments of now: those with recent readings, and nodes that are new or await repair."""
    reported, now = {deployment.id for deployment in recent.deployments}, now_ms()
    expected = {node.id for node in network.nodes(store) if node.key or node.source == "device"}
    return [
        each
        for each in network.deployments(store)
        if each.end_ms > now
        and (each.id in reported or each.node_id in expected)
        and each.site.lat is not None
        and not each.site.indoor
    ]


def from_feeds(store: Store) -> set[str]:
    """Name the nodes that are someone else's. They inform the map, but the operator neither buys nor moves them."""
    return {node.name for node in network.nodes(store) if node.source == "feed"}


def load_planning_input(store: Store, recent: AnalysisInput, plan: Plan) -> PlanningInput:
    quantities, decisions = quantities_of(recent.cube, plan), load_decisions(store)
    column_of = {deployment.id: column for column, deployment in enumerate(recent.deployments)}
    lately = _values(recent.cube, quantities)
    # A node that reports, but none of these quantities, leaves its place open.
    other_kind = np.asarray(
        np.isnan(lately).all(axis=(0, 1)) & np.isfinite(recent.cube.values).any(axis=(0, 1))
    )
    present = [d for d in standing(store, recent) if d.id not in column_of or not other_kind[column_of[d.id]]]
    samples = _samples(store, recent, len(present) * len(quantities))
    parts = [(lately, recent.deployments)]
    if samples:
        found = (query(store, period, present, quantities) for period in samples)
        parts = [(hourly.clean.values, hourly.deployments) for hourly in found]
    values = np.concatenate([_in_order(part, columns, present) for part, columns in parts])

    promised = positions([each for each in decisions if each.state == "installed" and not each.occupied])
    sites = joined([sites_of(present), promised])
    names = {d.id: site for d, site in zip(recent.deployments, recent.cube.sites.ids, strict=True)}
    sites.ids = [names.get(d.id, f"{d.site.name}/{d.id}") for d in present]
    sites.ids += [f"{site}/installed" for site in promised.ids]
    values = np.pad(values, ((0, 0), (0, 0), (0, len(promised))), constant_values=np.nan)
    times = np.arange(len(values)).astype("datetime64[h]")
    return PlanningInput(
        recent,
        Cube(times, quantities, with_land_use(sites, recent.land_use), values),
        {site: deployment.node for site, deployment in zip(sites.ids, present, strict=False)},
        _span(recent, samples),
        _wind(store, recent),
        [area for area in load_areas(store) if area.kind == "district"],
        decisions,
        from_feeds(store) | {each.stays for each in decisions if each.stays},
    )


def quantities_of(cube: Cube, plan: Plan) -> list[str]:
    for quantity in plan.quantities:
        require_mappable(quantity)
    if plan.quantities:
        return list(dict.fromkeys(plan.quantities))
    mapped = mapped_quantities(cube)
    stations = {q: usable(cube, q).sum() for q in [q for q in mapped if q in POLLUTANTS] or mapped}
    return [name for name, count in stations.items() if 2 * count >= max(stations.values())] or ["pm25"]


def sites_of(deployments: Sequence[Deployment]) -> Sites:
    return hours.as_sites([d.site for d in deployments], [str(d.id) for d in deployments])


def _values(cube: Cube, quantities: Sequence[str]) -> Floats:
    unknown = np.full((len(cube.times), len(cube.sites)), np.nan)
    return np.stack(
        [cube.series(name) if name in cube.quantities else unknown for name in quantities], axis=1
    )


def _in_order(values: Floats, columns: Sequence[Deployment], wanted: Sequence[Deployment]) -> Floats:
    column_of = {deployment.id: column for column, deployment in enumerate(columns)}
    padded = np.pad(values, ((0, 0), (0, 0), (0, 1)), constant_values=np.nan)
    return np.asarray(padded[..., np.array([column_of.get(d.id, -1) for d in wanted], dtype=np.int64)])


def _samples(store: Store, recent: AnalysisInput, series: int) -> list[Period]:
    """Spread short periods over the record. Return none if it holds only the recent weeks.

    Days that have yet to be examined for faults are passed over.
    """
    if not series or not len(recent.cube.times) or (whole := record(store)) is None:
        return []
    last, unexamined = recent.last // 24, set(older_days_due(store, recent.last))
    stretches = [
        days
        for days in hours.stretches(store, max(whole.days.start, last - RECORD_DAYS), last, SAMPLE_DAYS)
        if unexamined.isdisjoint(range(days[0], days[1] + 1))
    ]
    if not stretches or stretches[0][0] >= first_day(recent.last):
        return []
    count = int(np.clip(MOST_VALUES // (24 * SAMPLE_DAYS * series), FEWEST_SAMPLES, MOST_SAMPLES))
    chosen = [stretches[at] for at in np.unique(np.linspace(0, len(stretches) - 1, count).astype(int))]
    # Day 334 of 1970 opens December, and with it a season.
    chosen.sort(key=lambda days: (days[0] - 334) % 365.25)
    return [Period.of_hours(24 * first, min(24 * end + 23, recent.last)) for first, end in chosen]


def _span(recent: AnalysisInput, samples: list[Period]) -> str:
    if not (hours_read := len(recent.cube.times)):
        return ""
    first_ms = min(samples).start_ms if samples else (recent.last + 1 - hours_read) * HOUR_MS
    zone = recent.settings.timezone
    dates = f"from {local_date(first_ms, zone)} to {local_date(recent.last * HOUR_MS, zone)}"
    days = round(sum(len(period.hours) for period in samples) / 24)
    return f"{days} days of readings, spread {dates}" if samples else f"the readings {dates}"


def _wind(store: Store, recent: AnalysisInput) -> PrevailingWind | None:
    """Return the city's wind of the last year, or else what the nodes have measured lately."""
    year, cube = Period.of_hours(recent.last - 24 * 365, recent.last), recent.cube
    if found := PrevailingWind.of(*weather.wind(store, year)):
        return found
    if {"wind_speed", "wind_direction"} <= set(cube.quantities):
        return PrevailingWind.of(cube.series("wind_speed"), cube.series("wind_direction"))
    return None
