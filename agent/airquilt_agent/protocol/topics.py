"""MQTT topics. Those of delivery carry a node's random id, so any name is safe."""

from urllib.parse import quote

# Plain JSON or text, for other tools.
ADVICE = "airquilt/advice"
ALERTS = "airquilt/alerts"
STATUS = "airquilt/status"
LATEST = "airquilt/latest/"

# The kind under which the coordinator says that it refuses a node's key. It has no key to sign that with.
REFUSAL = "refusal"


def latest(name: str) -> str:
    """The one topic with a node's name in it, percent-encoded so that it stays one level."""
    return LATEST + quote(name, safe="")


def up(node_id: str, kind: str) -> str:
    return f"airquilt/nodes/{node_id}/up/{kind}"


def down(node_id: str, kind: str) -> str:
    return f"airquilt/nodes/{node_id}/down/{kind}"


def node_and_kind(topic: str) -> tuple[str, str]:
    """Take apart a topic that matched a subscription to `up` or `down`."""
    levels = topic.split("/")
    return levels[-3], levels[-1]
