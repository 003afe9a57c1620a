"""Home Assistant's MQTT discovery: a device for each node, with a sensor for each quantity."""

import hashlib
from collections.abc import Iterator, Mapping

from airquilt.services.nodes.fleet import NodeRow
from airquilt_agent.protocol import topics
from airquilt_agent.protocol.quantities import Label, conversion
from airquilt_agent.protocol.version import __version__

PREFIX = "homeassistant"
BIRTH_TOPIC, BIRTH = f"{PREFIX}/status", b"online"

# Quantity: Home Assistant's device class, and its spelling of our unit.
SENSORS = {
    "aqi": ("aqi", None),
    "temperature": ("temperature", "°C"),
    "humidity": ("humidity", "%"),
    "light": ("illuminance", "lx"),
    "noise": ("sound_pressure", "dBA"),
    "pressure": ("atmospheric_pressure", "hPa"),
    "wind_speed": ("wind_speed", "m/s"),
    "wind_direction": ("wind_direction", "°"),
    "pm1": ("pm1", "µg/m³"),
    "pm25": ("pm25", "µg/m³"),
    "pm10": ("pm10", "µg/m³"),
    "co": ("carbon_monoxide", "ppm"),  # The one unit that all of its releases take for CO.
    "no2": ("nitrogen_dioxide", "µg/m³"),
    "o3": ("ozone", "µg/m³"),
    "so2": ("sulphur_dioxide", "µg/m³"),
}


def entities(row: NodeRow, reference_c: float) -> Iterator[tuple[str, Mapping[str, object]]]:
    """Topics and their configuration for a node. A name never enters a template."""
    device = "airquilt_" + hashlib.sha256(row["name"].encode()).hexdigest()[:16]
    state_topic = topics.latest(row["name"])
    for quantity, (device_class, unit) in SENSORS.items():
        if quantity not in row["latest"] and (quantity != "aqi" or row["aqi"] is None):
            continue
        value = f"value_json.{quantity}"
        shown = (
            f"({value} / {conversion(Label('co', 'ppm'), reference_c)[0]:.6g}) | round(3)"
            if quantity == "co"
            else value
        )
        config = {
            "unique_id": f"{device}_{quantity}",
            "device_class": device_class,
            "state_class": "measurement_angle" if quantity == "wind_direction" else "measurement",
            "state_topic": state_topic,
            "value_template": f"{{{{ {shown} if {value} is number else None }}}}",
            "json_attributes_topic": state_topic,
            "json_attributes_template": f"{{{{ {{'flag': value_json.flags.get('{quantity}', ''), "
            f"'basis': value_json.get('basis', {{}}).get('{quantity}', '')}} | tojson }}}}",
            "availability": [
                {"topic": topics.STATUS},
                {
                    "topic": state_topic,
                    "value_template": "{{ 'online' if value_json.online else 'offline' }}",
                },
            ],
            "availability_mode": "all",
            "device": {"identifiers": [device], "name": row["name"], "model": "airquilt node"},
            "origin": {"name": "airquilt", "sw_version": __version__},
        }
        yield (
            f"{PREFIX}/sensor/{device}/{quantity}/config",
            config | ({"unit_of_measurement": unit} if unit else {}),
        )
