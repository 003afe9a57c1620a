"""Tasmota's telemetry: an object for each chip. Its time is local, so it counts only with an offset."""

import re
from collections.abc import Iterator

from airquilt.core.sensor_models import model_name
from airquilt.intake.devices.kind import Kind, Message, Step, Value, clock_ms, document, named
from airquilt_agent.protocol.quantities import make_label

LABELS = {name: make_label(name) for name in ("PM1", "PM1.0", "PM2.5", "PM10", "Humidity", "Illuminance")}
MODELS = {"SDS0X1": "sds011"}
NOT_THE_AIR = ("ESP32", "ENERGY")


def read(message: Message) -> Iterator[Value]:
    fields = document(message)
    time_ms = clock_ms(fields["Time"]) if re.search(r"T.*[+Z-]", fields["Time"]) else None
    labels = LABELS | {
        "Temperature": make_label("temperature", fields.get("TempUnit", "")),
        "Pressure": make_label("pressure", fields.get("PressureUnit", "")),
    }
    for chip, own in fields.items():
        if isinstance(own, dict) and chip not in NOT_THE_AIR:
            yield from named(
                own, labels, chip, time_ms, MODELS.get(chip) or model_name(chip.partition("-")[0])
            )


STEP = Step(
    "On the device's own page, open Console and enter this. It then restarts.",
    "Backlog MqttHost {host}; MqttPort {port}; MqttUser {username}; MqttPassword {password}; Topic {sender}; "
    "FullTopic %prefix%/%topic%/; SetOption52 1",
)
TOPIC = "tele/{sender}/SENSOR"
KIND = Kind("Tasmota", read, pace_s=300, publish_steps=(STEP,), topic=TOPIC, also_publishes=True, counts=True)
