"""The shapes of the main answers, for the OpenAPI document. The tests hold the views to them."""

from types import GenericAlias
from typing import Any, Literal

from pydantic import BaseModel, Field

from airquilt.services.nodes import members
from airquilt.store import jobs

Numbers = list[float | None]


def many(model: type[BaseModel]) -> Any:
    """APIFlask takes a list of a model, though its annotations do not say so."""
    return GenericAlias(list, model)


def file_of(*media_types: str) -> Any:
    return {200: {"description": "The file", "content": {media: {} for media in media_types}}}


class Latest(BaseModel):
    value: float | None
    unit: str
    time: str
    flag: str


class Node(BaseModel):
    name: str
    state: members.State
    site: str | None
    lat: float | None
    lon: float | None
    reference: bool
    indoor: bool
    last_seen: str | None
    backlog: int | None = Field(description="Readings on the node that have no receipt.")
    dropped: int | None
    clock_set: bool | None
    clock_error_s: float | None = Field(description="How far the node's clock is ahead.")
    interval_s: float | None
    interval_pending: bool
    free_bytes: int | None
    version: str | None
    boards: list[dict[str, Any]]
    advice_version: int | None
    advice_confirmed: bool
    aqi: int | None
    category: str | None
    dominant: str | None
    aqi_unconfirmed: bool = Field(description="The AQI rests on values that may be a local event or a fault.")
    aqi_time: str | None
    latest: dict[str, Latest] = Field(description="Corrected values, by quantity.")
    note: str


class Neighbour(BaseModel):
    node: str
    distance_m: int | None
    values: Numbers


class Series(BaseModel):
    node: str
    quantity: str
    unit: str
    start: str = Field(alias="from", description="The first hour. Each list has an item an hour.")
    raw: Numbers
    corrected: Numbers
    flags: list[str] = Field(description="Empty for a sound hour. An `unconfirmed` one is in use too.")
    neighbours: list[Neighbour]


class Alert(BaseModel):
    id: int
    state: Literal["open", "acknowledged", "snoozed", "closed"]
    cause: str
    node: str | None
    message: str
    since: str
    opened: str
    updated: str
    closed: str | None
    snoozed_until: str | None
    evidence: dict[str, Any]


class Verdict(BaseModel):
    id: int
    node: str
    verdict: Literal["excluded", "restored"]
    quantity: str | None
    start: str | None = Field(alias="from")
    end: str | None = Field(alias="to")
    made: str
    note: str
    until_it_ends: bool = Field(
        description="It answers an alert, and holds for as long as that episode goes on."
    )


class Calibration(BaseModel):
    id: int
    node: str
    quantity: str
    since: str | None
    made: str
    undone: str | None
    summary: str


class Advice(BaseModel):
    action: Literal["add", "move"]
    rank: int | None
    node: str | None
    site: str
    lat: float
    lon: float
    gain: float = Field(description="The share of the map's error that it removes, after earlier picks.")
    total_gain: float | None
    reason: str
    version: int


class Forecast(BaseModel):
    time: str
    horizon: int
    station: str
    node: str
    quantity: str
    value: float | None
    low: float | None
    high: float | None
    unit: str
    borrowed_from: str


class Job(BaseModel):
    id: int
    kind: str
    state: jobs.State
    progress: str = Field(description="What it is doing or, once it has failed, why.")
    committed: bool = Field(
        default=False, description="It has begun to change the store, and cannot be cancelled."
    )
    updated: str
    result: dict[str, Any] | None = None
