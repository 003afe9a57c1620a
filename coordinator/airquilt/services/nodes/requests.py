"""What an operator asks of nodes and sites, by a command or through the API."""

from dataclasses import replace

from pydantic import Field

from airquilt.services.requests import (
    Ask,
    Between,
    Confirmable,
    Latitude,
    Longitude,
    Name,
    Note,
    OneNode,
    OptionalTime,
    Quantity,
    Time,
)
from airquilt.store.network import Site

REFERENCE = "A reference instrument counts for more. It stays one wherever it is moved."


class Place(Ask):
    lat: Latitude | None = None
    lon: Longitude | None = None
    reference: bool = Field(default=False, description=REFERENCE)
    indoor: bool = Field(default=False, description="An indoor site is left out of maps.")

    def over(self, site: Site) -> Site:
        """What is left out stays as it is."""
        return replace(site, **self.model_dump(include={*Place.model_fields}, exclude_unset=True))


class Arrival(Confirmable):
    since: OptionalTime = None
    boards: list[Name] = Field(default=[], max_length=16, description="Each as DRIVER:PORT.")


class Enrolment(Place, Arrival):
    name: Name
    site: Name | None = Field(
        default=None, description="A new or existing site. Default: one named like the node."
    )


class Move(OneNode, Place, Confirmable):
    site: Name | None = Field(default=None, description="A new or existing site. Default: NAME-2, NAME-3.")
    at: OptionalTime = None


class Swap(OneNode, Confirmable):
    new: Name = Field(description="The node that takes its place. An unknown one is enrolled.")
    at: OptionalTime = None


class Redating(OneNode):
    at: Time = Field(description="When it really happened.")
    was: OptionalTime = Field(default=None, description="The time to correct. Default: the node's latest.")


class Removal(OneNode, Confirmable):
    pass


class SiteChange(Place, Confirmable):
    site: Name


class SeriesQuery(OneNode, Between):
    quantity: Quantity


class NodeChange(OneNode, Confirmable):
    name: Name | None = Field(default=None, description="A new name.")
    reference: bool | None = Field(default=None, description=REFERENCE)
    place: SiteChange | None = Field(default=None, description="A site to correct, as by PATCH /site.")
    note: Note = ""
    interval_s: float | None = Field(default=None, description="Null returns the node to its own interval.")
    since: Time | None = Field(default=None, description="Another start for its first deployment.")
    channels: dict[Quantity, Name] = Field(
        default={}, max_length=64, description="The channel for a quantity."
    )
