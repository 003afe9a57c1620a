"""The topics by which a person chooses the alerts that reach them."""

from typing import Literal, get_args

Topic = Literal["air", "sensors", "nodes", "coordinator"]
TOPICS: tuple[Topic, ...] = get_args(Topic)

_CAUSES: dict[Topic, set[str]] = {
    "air": {"aqi", "surge", "tomorrow", "threshold", "unconfirmed", "event"},
    "sensors": {"fault", "widespread", "unconfirmed", "calibration"},
    "nodes": {"silent", "outage", "backlog", "clock", "board", "storage", "clone", "refused"},
}


def topics_of(cause: str, node: str) -> set[Topic]:
    """Whatever is not about the air, a sensor or a node is about the coordinator, as is its own storage."""
    found = {topic for topic, causes in _CAUSES.items() if cause.partition(":")[0] in causes}
    return found if found and (cause, node) != ("storage", "") else {"coordinator"}
