"""A plan is what the operator asks of placement advice."""

from collections.abc import Mapping
from typing import Annotated, Literal, Self

import shapely
from pydantic import BeforeValidator, Field
from shapely.geometry import shape

from airquilt.analysis.model import Sites
from airquilt.analysis.placement.features import POPULATION
from airquilt.analysis.placement.parameters import MAX_CANDIDATES, MAX_PICKS
from airquilt.core.limit_names import LimitsName
from airquilt.formats.geojson import parse_area
from airquilt.services.requests import EACH_ONCE, Ask, Latitude, Longitude, Quantity
from airquilt.store import Store
from airquilt.store.imports import as_site_list
from airquilt.store.network import Site
from airquilt.store.settings import checked
from airquilt.store.staleness import changed
from airquilt_agent.protocol.errors import InputError

PLAN = "plan"

Goal = Literal["map", "exposure", "limit", "districts"]
Rings = list[list[tuple[float, float]]]


class Place(Ask):
    name: str = Field(min_length=1, max_length=200)
    lat: Latitude
    lon: Longitude
    features: dict[str, float] = Field(default={})

    def as_site(self) -> Site:
        return Site(self.name, self.lat, self.lon, features=self.features)


class Outline(Ask):
    """A GeoJSON geometry, in longitude and latitude."""

    type: Literal["Polygon", "MultiPolygon"]
    coordinates: Rings | list[Rings]

    @classmethod
    def of(cls, area: shapely.Geometry) -> Self:
        return cls.model_validate_json(shapely.to_geojson(area))

    def as_shape(self) -> shapely.Geometry:
        return shape(self.model_dump())


def _outline(given: object) -> object:
    """Any GeoJSON that holds polygons is taken as their union."""
    return Outline.of(parse_area(given)) if isinstance(given, Mapping) else given


class Plan(Ask):
    count: int = Field(default=5, ge=0, le=MAX_PICKS, description="How many new sensors, at most.")
    goal: Goal = Field(
        default="map",
        description="The best map, the best estimate of exposure, finding places over a limit, or fair cover.",
    )
    method: Literal["gem-kriging", "gem-aqinf"] = "gem-kriging"
    quantities: Annotated[list[Quantity], EACH_ONCE] = Field(
        default=[], max_length=20, description="Default: the widely measured pollutants."
    )
    limit: LimitsName | Annotated[float, Field(gt=0)] | None = Field(
        default=None,
        description="For the goal `limit`: a set of yearly limits, or a mean in the one quantity's unit. "
        "Default: the strictest set that most stations keep.",
    )
    budget: float | None = Field(
        default=None, ge=0, description="The most that the new sites may cost in all."
    )
    site_cost: float | None = Field(default=None, ge=0, description="The cost of a site that lists none.")
    spacing_m: float = Field(default=0, ge=0, le=1e6, description="The least distance from any other sensor.")
    area: Annotated[Outline | None, BeforeValidator(_outline)] = Field(
        default=None, description="GeoJSON polygons. Default: around the sensors."
    )
    candidates: list[Place] = Field(
        default=[], max_length=MAX_CANDIDATES, description="Default: the area's cells."
    )
    targets: list[Place] = Field(
        default=[], max_length=MAX_CANDIDATES, description="Where the map should be right."
    )
    weight: str = Field(default="", description="The feature that weighs the targets, such as population.")
    required: list[str] = Field(default=[], max_length=MAX_PICKS, description="Candidates that must be used.")
    forbidden: list[str] = Field(
        default=[], max_length=MAX_CANDIDATES, description="Candidates that must not be."
    )
    moves: int = Field(default=3, ge=0, le=50, description="At most this many nodes are advised to move.")

    @property
    def weight_column(self) -> str:
        return self.weight or (POPULATION if self.goal == "exposure" else "")


def implied_by(given: Mapping[str, object]) -> dict[str, object]:
    """Unless they say otherwise, terms with a budget are for all that it buys, and those with a limit for that goal."""
    implied = {"budget": ("count", MAX_PICKS), "limit": ("goal", "limit")}
    return dict(
        term for name, term in implied.items() if given.get(name) is not None and term[0] not in given
    )


def as_places(sites: Sites, source: str) -> list[Place]:
    """Convert candidates or targets from a file to the form that a plan takes."""
    if not sites.located.all():
        raise InputError(
            f"{source}: {sites.select(~sites.located).ids[0]} has no position; give it one, or remove it"
        )
    return [
        checked(Place, {"name": site.name, "lat": site.lat, "lon": site.lon, "features": site.features})
        for site in as_site_list(sites)
    ]


def is_saved(store: Store) -> bool:
    return store.get(PLAN) is not None


def load_plan(store: Store) -> Plan:
    """The saved plan, which every cycle advises by."""
    return checked(Plan, store.get(PLAN, {}))


def save_plan(store: Store, plan: Plan) -> None:
    """Save the plan by which every later cycle advises."""
    with store.writing():
        store.put(PLAN, plan.model_dump(exclude_defaults=True))
        changed(store)
