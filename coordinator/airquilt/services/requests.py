"""The pieces that requests are made of. A service takes one request, from a command or the API alike."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from airquilt.core.periods import FIRST_YEAR, LAST_YEAR, Period, asked_period
from airquilt.services.typed_times import network_zone
from airquilt.store import Store
from airquilt.store.network import MAX_NAME_LENGTH, MAX_NOTE_LENGTH
from airquilt_agent.protocol.quantities import MAX_LABEL_LENGTH, quantity_named

PRINTABLE = r"^[^\x00]*$"


def quantity_name(text: str) -> str:
    return quantity_named(text) or ("aqi" if text.casefold() == "aqi" else text)


Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_LENGTH, pattern=PRINTABLE)]
Note = Annotated[str, Field(max_length=MAX_NOTE_LENGTH, pattern=PRINTABLE)]
Quantity = Annotated[
    str,
    Field(max_length=MAX_LABEL_LENGTH, pattern=PRINTABLE, examples=["pm25"]),
    AfterValidator(quantity_name),
]
EACH_ONCE = AfterValidator(lambda names: type(names)(dict.fromkeys(names)))
Quantities = Annotated[list[Quantity], Field(max_length=64), EACH_ONCE]
Time = Annotated[str, Field(max_length=64, examples=["2026-03-01T14:00Z"])]
OptionalTime = Annotated[Time | None, AfterValidator(lambda text: text or None)]  # A form sends an empty one.
Latitude = Annotated[float, Field(ge=-90, le=90)]
Longitude = Annotated[float, Field(ge=-180, le=180)]


class Ask(BaseModel):
    """A misspelt field is refused, since leaving it out could widen what the request does."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Confirmable(Ask):
    confirm: bool = Field(default=False, description="Go ahead with what a 409 answer has asked about.")


class Between(Ask):
    start: OptionalTime = Field(default=None, alias="from")
    end: OptionalTime = Field(default=None, alias="to", description="Up to this time, but not including it.")

    def period(self, store: Store) -> Period | None:
        """It is read in the network's zone, and is None if no field was given."""
        return asked_period(None, self.start, self.end, network_zone(store))


class During(Between):
    year: int | None = Field(
        default=None, ge=FIRST_YEAR, le=LAST_YEAR, description="A calendar year, in place of `from` and `to`."
    )

    def period(self, store: Store) -> Period | None:
        return asked_period(self.year, self.start, self.end, network_zone(store))


class OneNode(Ask):
    """A name may hold any character, so it goes in the query or the body, and never in the path."""

    node: Name


class OfNode(Ask):
    node: Name | None = Field(default=None, description="Default: all nodes.")
