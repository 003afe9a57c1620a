"""Home Assistant's MQTT discovery, by which a device says what it measures and where. No template is ever run."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from paho.mqtt.client import topic_matches_sub

from airquilt.formats.aliases import label_for
from airquilt.intake.devices.kind import Message, Value, document, measured
from airquilt.store.devices import Announced
from airquilt_agent.protocol.quantities import LabelError, parse_label

PREFIX = "homeassistant"
# The last also hears an ESPHome device under its own prefix, which is all that its login may write.
TOPICS = (
    f"{PREFIX}/device/+/config",
    f"{PREFIX}/device/+/+/config",
    f"{PREFIX}/sensor/+/config",
    "+/sensor/+/+/config",
)
OURS = f"{PREFIX}/sensor/airquilt_"  # We announce our own nodes, with up to 100,000 sensors.
MAX_TEXT, MAX_SENSORS = 200, 200

_LONG_KEYS = {
    "stat_t": "state_topic",
    "unit_of_meas": "unit_of_measurement",
    "dev_cla": "device_class",
    "val_tpl": "value_template",
    "dev": "device",
    "ids": "identifiers",
    "cmps": "components",
    "p": "platform",
    "ent_cat": "entity_category",
    "cns": "connections",
}
_STEP = re.compile(r"""\.(\w+)|\[\s*(?:'([^']*)'|"([^"]*)"|(\d+))\s*]""")
# Only filters that leave a number as it is. With arithmetic, the unit would not be that of the message.
_TEMPLATE = re.compile(
    rf"\{{\{{\s*(?:value|value_json((?:{_STEP.pattern})+))"
    r"(?:\s*\|\s*(?:float|int|round|is_defined|default)(?:\([\w\s,.'\"-]*\))?)*\s*}}"
)


def topics_of_esphome(prefix: str) -> list[str]:
    """Where one such device announces itself: as we tell it to, or as it does by default."""
    return [f"{prefix}/sensor/+/+/config", f"{PREFIX}/sensor/{prefix}/+/config"]


def announces(topic: str) -> bool:
    if not topic.endswith("/config") or topic.startswith(OURS):
        return False
    return any(topic_matches_sub(each, topic) for each in TOPICS)


def announced_on(broker: int, topic: str, body: bytes) -> list[Announced]:
    """The sensors of a discovery message. One that is empty or makes no sense has none, which withdraws them."""
    with suppress(ValueError, TypeError, AttributeError, LookupError, RecursionError):
        config = _spelt_out(json.loads(body))
        parts = config.pop("components", None) or {topic.split("/")[-2]: {}}
        sensors = (_sensor(broker, topic, name, config | _spelt_out(part)) for name, part in parts.items())
        return [sensor for sensor in sensors if sensor][
            : MAX_SENSORS if topic.startswith(f"{PREFIX}/") else 1
        ]
    return []


def _spelt_out(config: dict[str, Any]) -> dict[str, Any]:
    return {_LONG_KEYS.get(key, key): value for key, value in config.items()}


def _sensor(broker: int, origin: str, name: str, config: dict[str, Any]) -> Announced | None:
    topic = re.sub("^~|~$", lambda _: config.get("~", ""), config.get("state_topic", ""))
    template = _TEMPLATE.fullmatch(config.get("value_template", "{{ value }}").strip()[:MAX_TEXT])
    device, prefix = _spelt_out(config.get("device", {})), origin.partition("/")[0]
    esphome = re.fullmatch(r"([^/]+)/sensor/([^/]+)/state", topic)
    ids = device.get("identifiers") or device.get("connections", [[topic]])[0][-1]
    sender = esphome[1] if esphome else str(ids[0] if isinstance(ids, list) else ids)
    title = str(device.get("name") or sender)
    if (
        not template
        or config.get("platform", "sensor") != "sensor"
        or config.get("entity_category") == "diagnostic"
        or not all(0 < len(text) <= MAX_TEXT and text.isprintable() for text in (topic, sender, title, name))
        or re.search("[+#]|^airquilt/", topic)  # We announce our own nodes too.
        or (prefix != PREFIX and not (esphome and sender == prefix))
    ):
        return None
    path = [int(step[3]) if step[3] else "".join(step) for step in _STEP.findall(template[1] or "")]
    label = None
    with suppress(LabelError):
        unit = config.get("unit_of_measurement") or ""
        label = label_for(config.get("device_class") or config.get("name") or name, unit) if unit else None
    kind, field = ("esphome", esphome[2]) if esphome else ("json", name)
    return Announced(broker, origin, field, kind, sender, title, topic, json.dumps(path), str(label or ""))


def read(message: Message, sensors: Sequence[Announced]) -> Iterator[Value]:
    """A message on the topic of these sensors."""
    tree = None
    for sensor in sensors:
        given: Any = message.body.decode()
        if path := json.loads(sensor.path):
            given = tree = tree or document(message)
        with suppress(LookupError, TypeError):  # A message need not hold every sensor.
            for step in path:
                given = given[step]
            yield Value(sensor.field, parse_label(sensor.label) if sensor.label else None, measured(given))
