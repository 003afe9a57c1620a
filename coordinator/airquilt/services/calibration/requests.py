"""What an operator can ask of calibration."""

from pydantic import Field

from airquilt.services.requests import Ask, Between, Name, OptionalTime, Quantities, Quantity

MAX_NODES = 10_000


class Chosen(Ask):
    """All of the nodes that these name."""

    node: Name | None = None
    nodes: list[Name] = Field(default=[], max_length=MAX_NODES, description="Several at once.")
    model: Name | None = Field(default=None, description="Every node with this sensor model, but references.")


class Colocation(Chosen, Between):
    reference: Name = Field(description="The node or site that they stood beside.")
    quantities: Quantities = Field(default=[], description="Default: all that both have.")
    apply: bool = Field(default=False, description="Apply each fit that is not refused.")
    since: OptionalTime = Field(
        default=None, description="Apply from then. Default: the co-location's start."
    )


class Dated(Chosen):
    since: OptionalTime = Field(default=None, description="Default: all of the node's readings.")


class ByHand(Dated):
    quantity: Quantity
    gain: float = 1
    offset: float = Field(default=0, description="Added after the gain, in the unit of analysis.")
    signal: Quantity | None = Field(default=None, description="Start from this signal, such as no2_raw.")


class ModelChange(Chosen):
    to: Name = Field(description="The sensor model's name, such as sds011.")
    channel: Name | None = Field(default=None, description="Needed where a node has several models.")
