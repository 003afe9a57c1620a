"""Smart Citizen Kit 2.x. It sends `{t:TIME,ID:VALUE}`, which is not JSON, and a backlog keeps its own times."""

from collections.abc import Iterator

from airquilt.intake.devices.kind import Kind, Message, Step, Value, named, stated_ms
from airquilt_agent.protocol.quantities import parse_label

WEATHER = {55: "temperature", 56: "humidity", 58: "pressure (kPa)", 227: "pressure (kPa)"}
CHANNELS = {  # By name and model.
    ("kit", "sck2"): WEATHER | {14: "light", 53: "noise"},
    ("cf1", "sck2"): {89: "pm1", 87: "pm25", 88: "pm10"},
    ("sen5x", "sen5x"): {193: "pm1", 194: "pm25", 196: "pm10"},
}
LABELS = {
    channel: {str(at): parse_label(text) for at, text in ids.items()} for channel, ids in CHANNELS.items()
}


def read(message: Message) -> Iterator[Value]:
    pairs = (pair.partition(":") for pair in message.body.decode().strip().strip("{}").split(","))
    fields = {key.strip(): value.strip() for key, _, value in pairs}
    time_ms = stated_ms(fields["t"])
    for (channel, model), labels in LABELS.items():
        yield from named(fields, labels, channel, time_ms, model)


STEP = Step(
    "Connect the kit by USB, and type this in its shell, with your Wi-Fi's name and password. It needs firmware "
    "0.9.8 or later, and then no longer sends to smartcitizen.me.",
    'mqttsrv -host {host} -port {port}\nconfig -mode network -wifi "NAME" "PASSWORD" -token {sender}',
)
TOPIC = "device/sck/{sender}/readings/raw"
KIND = Kind("Smart Citizen Kit 2", read, pace_s=180, publish_steps=(STEP,), topic=TOPIC, secret="topic")
