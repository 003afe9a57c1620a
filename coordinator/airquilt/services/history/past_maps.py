"""The maps of any past hour. A few days are made at once, so that an episode can be played."""

from typing import Self

from msgspec import Struct

from airquilt.analysis.model import NotEnoughData
from airquilt.core.periods import Period
from airquilt.core.times import HOUR_MS, iso
from airquilt.services.history.answers import Say
from airquilt.services.history.periods import extent, record, within_record
from airquilt.services.maps.layers import Layer
from airquilt.services.maps.recent import RecentValues, recent_values
from airquilt.services.maps.view import MapHour, hour_of
from airquilt.store import Store

STRETCH_HOURS = 96


class PastMapsRequest(Struct, frozen=True):
    """Stretches lie on a fixed calendar, so that an hour's map is the same however it was reached."""

    quantity: str
    stretch: int

    @classmethod
    def around(cls, quantity: str, time_ms: int) -> Self:
        return cls(quantity, time_ms // HOUR_MS // STRETCH_HOURS)


class PastMaps(Struct):
    """`places` has the latitude and longitude that each of `values.nodes` had then."""

    layer: Layer
    values: RecentValues
    places: list[tuple[float | None, float | None]]


def past_maps(store: Store, request: PastMapsRequest, say: Say) -> PastMaps:
    from airquilt.services.analysis_input import load_analysis_input
    from airquilt.services.maps.estimation import make_maps

    first = request.stretch * STRETCH_HOURS
    period = within_record(store, Period.of_hours(first, first + STRETCH_HOURS - 1))
    say("Reading the weeks up to that hour.")
    inputs = load_analysis_input(store, until_ms=period.end_ms)
    if (hours := inputs.last + 1 - first) <= 0:
        raise NotEnoughData(
            f"too few sites have readings in the days from {iso(period.start_ms)} to map them"
        )
    say(f"Mapping {request.quantity}.")
    (layer,) = (
        each for each in make_maps(inputs, [request.quantity], hours=hours) if each.name == request.quantity
    )
    there = [at for at, deployment in enumerate(inputs.deployments) if deployment.overlaps(period)]
    places = [(inputs.deployments[at].site.lat, inputs.deployments[at].site.lon) for at in there]
    return PastMaps(layer, recent_values(inputs, there, hours=hours, quantities=[request.quantity]), places)


def require_past(store: Store, time_ms: int) -> None:
    """Refuse at once a time that can have no map."""
    whole = record(store)
    if whole and time_ms >= whole.end_ms:
        raise NotEnoughData(f"there is no map of {iso(time_ms)}, nor any readings; {extent(store, whole)}")
    within_record(store, Period.of_hours(time_ms // HOUR_MS, time_ms // HOUR_MS))


def past_hour(found: PastMaps, time_ms: int) -> MapHour:
    hour = time_ms // HOUR_MS
    shown = hour_of(found.layer, hour, own := found.values.at(found.layer.name, hour))
    shown["places"] = {}
    # A node that moved in these days is drawn where it had a value.
    for node, place, value in zip(found.values.nodes, found.places, own[1], strict=False):
        if value == value or node not in shown["places"]:
            shown["places"][node] = place
    return shown
