"""What an operator asks of devices, by a command or through the API."""

from typing import Annotated

from pydantic import Field

from airquilt.intake.devices.kinds import NAMES
from airquilt.services.nodes.requests import Enrolment
from airquilt.services.requests import PRINTABLE, Ask, Name, OneNode

AGENT = "agent"

BrokerUrl = Annotated[str, Field(max_length=2000, pattern=PRINTABLE, examples=["mqtts://USER:PASSWORD@HOST"])]
Certificates = Annotated[
    str, Field(max_length=100_000, description="PEM, if the system does not know its CA.")
]


class Route(Ask):
    device_id: Name | None = Field(
        default=None, description="The serial number, topic or id that it goes by."
    )
    broker: BrokerUrl | None = Field(default=None, description="A broker of your own that it publishes on.")
    broker_ca: Certificates | None = None
    topic: Name | None = Field(default=None, description="Its topic there, if that is not the usual one.")


class NewNode(Enrolment, Route):
    kind: str = Field(default=AGENT, json_schema_extra={"enum": [AGENT, *NAMES]})


class Rerouting(OneNode, Route):
    """What is left out stays as it is. An empty `broker` is the coordinator's own."""


class Mapping(OneNode):
    fields: dict[Name, Annotated[str, Field(max_length=80)]] = Field(
        max_length=64, description="What each field is, such as `no2 (ppb)`. Empty: nothing that is analysed."
    )


class NewBroker(Ask):
    broker: BrokerUrl
    broker_ca: Certificates | None = None
