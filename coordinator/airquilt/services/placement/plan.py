"""A plan is what the operator asks of placement advice."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from airquilt.analysis.model import Sites
from airquilt.analysis.placement.parameters import MAX_CANDIDATES
from airquilt.store import Store
from airquilt.store.imports import as_site_list
from airquilt.store.network import Site
from airquilt.store.settings import checked
from airquilt.store.staleness import changed
from airquilt_agent.protocol.errors import InputError

MAX_PICKS = 200


class Place(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    name: str = Field(min_length=1, max_length=200)
    lat: float = Field(ge=-90, le=90)
    lon: float = Field(ge=-180, le=180)
    features: dict[str, float] = {}

    def as_site(self) -> Site:
        return Site(self.name, self.lat, self.lon, features=self.features)


class Plan(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    count: int = Field(default=5, ge=1, le=MAX_PICKS, description="How many new sensors.")
    method: Literal["gem-kriging", "gem-aqinf"] = "gem-kriging"
    quantities: list[str] = Field(
        default=[], max_length=20, description="Default: the widely measured pollutants."
    )
    spacing_m: float = Field(default=0, ge=0, le=1e6, description="The least distance from any other sensor.")
    area: dict[str, Any] | None = Field(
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


def as_places(sites: Sites, source: str) -> list[dict[str, Any]]:
    """Convert candidates or targets from a file to the form that a plan takes."""
    if not sites.located.all():
        raise InputError(
            f"{source}: {sites.select(~sites.located).ids[0]} has no position; give it one, or remove it"
        )
    return [{"name": s.name, "lat": s.lat, "lon": s.lon, "features": s.features} for s in as_site_list(sites)]


def load_plan(store: Store) -> Plan:
    return checked(Plan, store.get("plan", {}))


def save_plan(store: Store, plan: Plan) -> None:
    """Save the plan by which every later cycle advises."""
    with store.writing():
        store.put("plan", plan.model_dump(exclude_defaults=True))
        changed(store)
