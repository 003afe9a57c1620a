"""ESPHome: a bare number on a topic for each sensor. Its discovery messages say what each is."""

from collections.abc import Iterator

from airquilt.intake.devices.kind import Kind, Message, Step, Value, measured


def read(message: Message) -> Iterator[Value]:
    yield Value(message.topic.split("/")[-2], None, measured(message.body.decode(errors="replace")))


STEP = Step(
    "Add this to the device's YAML file, and install it. If Home Assistant does not use the device, remove `api:`.",
    'mqtt:\n  broker: "{host}"\n  port: {port}\n  username: "{username}"\n  password: "{password}"\n'
    '  topic_prefix: "{sender}"\n  discovery_prefix: "{sender}"\n  log_topic: null',
)
KIND = Kind(
    "ESPHome", read, pace_s=60, publish_steps=(STEP,), topic="{sender}/sensor/+/state",
    announces_on="{sender}/sensor/+/+/config", also_publishes=True, mapped=True,
)  # fmt: skip
