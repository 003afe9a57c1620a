"""AirGradient's raw values. Its compensated ones are left, so that nothing is corrected twice."""

from collections.abc import Iterator

from airquilt.intake.devices.kind import Kind, Message, Step, Unreadable, Value, document, named
from airquilt_agent.protocol.quantities import make_label

NAMES = {"pm01": "pm1", "pm02": "pm25", "pm10": "pm10", "atmp": "temperature", "rhum": "humidity"}
LABELS = {key: make_label(quantity) for key, quantity in NAMES.items()}
INVALID = dict.fromkeys(NAMES, -1) | {"atmp": -1001}


def read(message: Message) -> Iterator[Value]:
    fields = document(message)
    if not fields.keys() & {"serialno", "wifi", *NAMES}:
        raise Unreadable("it has none of an AirGradient's fields")
    # Where there are two lasers, the top level is their mean, which would hide a failure.
    for channel, own in (fields.get("channels") or {"1": fields}).items():
        valid = {key: value for key, value in own.items() if value != INVALID.get(key)}
        yield from named(valid, LABELS, channel, model="airgradient")


STEP = Step(
    "From a computer on the same network, send the monitor its broker. If it is set up from AirGradient's "
    "dashboard, give the same mqttBrokerUrl there.",
    "curl -X PUT -H 'Content-Type: application/json' -d '{{\"mqttBrokerUrl\": \"{login_url}\"}}' "
    "http://airgradient_{sender}.local/config",
)
KIND = Kind(
    "AirGradient", read, pace_s=60, publish_steps=(STEP,), topic="airgradient/readings/{sender}",
    sender_is="serial number", counts=True, indoors=rb'"model": ?"I-',
)  # fmt: skip
