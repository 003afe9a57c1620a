"""The pieces that requests are made of. A service takes one request, from a command or the API alike."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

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
Quantities = Annotated[list[Quantity], Field(max_length=64)]
Time = Annotated[str, Field(max_length=64, examples=["2026-03-01T14:00Z"])]
OptionalTime = Annotated[Time | None, AfterValidator(lambda text: text or None)]  # A form sends an empty one.
Latitude = Annotated[float, Field(ge=-90, le=90)]
Longitude = Annotated[float, Field(ge=-180, le=180)]


class Ask(BaseModel):
    """A misspelt field is refused, since leaving it out could widen what the request does."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Confirmable(Ask):
    confirm: bool = Field(default=False, description="Go ahead with what a 409 answer has asked about.")


class Period(Ask):
    start: OptionalTime = Field(default=None, alias="from")
    end: OptionalTime = Field(default=None, alias="to", description="Up to this time, but not including it.")


class OneNode(Ask):
    """A name may hold any character, so it goes in the query or the body, and never in the path."""

    node: Name
