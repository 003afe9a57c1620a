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
TOPIC, *OTHERS = "{sender}/sensor/+/state", "{sender}/sensor/+/+/config", "{sender}/status"
KIND = Kind("ESPHome", read, 60, publish_steps=(STEP,), topic=TOPIC, also_writes=(*OTHERS,), mapped=True)
