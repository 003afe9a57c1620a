"""What each kind of device sends for some air, laid out as its firmware does it."""

import base64
import json
import struct
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, NamedTuple


class Air(NamedTuple):
    """In µg/m³, °C, % and hPa. `number` counts the device's sendings; `topic` and `device_id` are its own."""

    time: datetime
    number: int
    topic: str
    pm25: float
    pm10: float
    temperature: float
    humidity: float
    pressure: float = 992.4
    device_id: str = "0200000000000001"

    def stamp(self, form: str = "%Y-%m-%dT%H:%M:%SZ") -> str:
        return self.time.astimezone(UTC).strftime(form)


class Sent(NamedTuple):
    """With no `topic`, it goes to the device's own."""

    body: bytes
    topic: str = ""
    retain: bool = False
    query: str = ""


def _json(content: Any, **more: Any) -> Sent:
    return Sent(json.dumps(content).encode(), **more)


def _airrohr(air: Air) -> list[Sent]:
    values = {"SDS_P1": air.pm10, "SDS_P2": air.pm25, "BME280_temperature": air.temperature}
    values |= {"BME280_pressure": 100 * air.pressure, "BME280_humidity": air.humidity}
    texts = {name: f"{value:.2f}" for name, value in values.items()}
    texts |= {"samples": str(5_000_000 + air.number), "interval": "145000", "signal": "-64"}
    listed = [{"value_type": name, "value": text} for name, text in texts.items()]
    return [_json({"esp8266id": "1000001", "software_version": "NRZ-2024-135", "sensordatavalues": listed})]


def _purpleair(air: Air) -> list[Sent]:
    fields = {
        "SensorId": "2:0:0:0:0:1",
        "DateTime": air.stamp("%Y/%m/%dT%H:%M:%Sz"),
        "place": "outside",
        "period": 120,
    }
    fields |= {"current_temp_f": round(1.8 * air.temperature + 32), "current_humidity": round(air.humidity)}
    for size, value in (("1_0", 0.7 * air.pm25), ("2_5", air.pm25), ("10_0", air.pm10)):
        for working, mass in (("atm", value), ("cf_1", max(value, 1.5 * value - 15))):
            fields |= {f"pm{size}_{working}": round(mass, 2), f"pm{size}_{working}_b": round(mass, 2)}
    return [_json(fields | {"pressure": air.pressure, "pm2.5_aqi": 50, "p_2_5_um": 3.1})]


def _airgradient(air: Air) -> list[Sent]:
    fields = {"pm02": air.pm25, "pm10": air.pm10, "pm02Compensated": round(0.6 * air.pm25, 2), "noxIndex": 1}
    fields |= {"atmp": air.temperature, "rhum": air.humidity, "boot": air.number, "wifi": -60}
    return [_json(fields | {"serialno": air.topic.rpartition("/")[2], "model": "O-1PST"})]


def _smartcitizen(air: Air) -> list[Sent]:
    values = {
        10: 90,
        55: air.temperature,
        56: air.humidity,
        58: air.pressure / 10,
        87: air.pm25,
        88: air.pm10,
    }
    return [
        Sent(f"{{t:{air.stamp()},{','.join(f'{at}:{value:.2f}' for at, value in values.items())}}}".encode())
    ]


def _tasmota(air: Air) -> list[Sent]:
    weather = {"Temperature": air.temperature, "Humidity": air.humidity, "Pressure": air.pressure}
    chips = {"BME280": weather, "SDS0X1": {"PM2.5": air.pm25, "PM10": air.pm10}}
    return [
        _json({"Time": air.stamp("%Y-%m-%dT%H:%M:%S+00:00"), **chips, "PressureUnit": "hPa", "TempUnit": "C"})
    ]


def _esphome(air: Air) -> list[Sent]:
    """It announces its sensors once, and has its states retained."""
    sensors = {
        "fine_dust": ("pm25", "µg/m³", air.pm25),
        "coarse_dust": ("pm10", "µg/m³", air.pm10),
        "outside": ("temperature", "°C", air.temperature),
        "damp": ("humidity", "%", air.humidity),
    }
    configs, states = [], []
    for name, (device_class, unit, value) in sensors.items():
        states.append(Sent(str(value).encode(), topic := f"{air.topic}/sensor/{name}/state", retain=True))
        config = {"dev_cla": device_class, "unit_of_meas": unit, "name": name, "stat_t": topic}
        config_topic = f"{air.topic}/sensor/simulated/{name}/config"
        configs.append(
            _json(
                config | {"dev": {"ids": "020000000001", "name": air.topic}}, topic=config_topic, retain=True
            )
        )
    return states if air.number else configs + states


def _lorawan(air: Air) -> tuple[str, dict[str, float]]:
    """Its bytes, and what its decoder makes of them. Only the operator knows what `dust` is."""
    decoded = {"pm25": air.pm25, "dust": air.pm10, "temperature": air.temperature, "humidity": air.humidity}
    packed = struct.pack(">4h", *(round(10 * value) for value in decoded.values()))
    return base64.b64encode(packed).decode(), decoded | {"battery": 3.6}


def _ttn(air: Air) -> list[Sent]:
    payload, decoded = _lorawan(air)
    ids = {"device_id": air.device_id, "dev_eui": "0200000000000001"}
    uplink = {"f_port": 2, "f_cnt": air.number + 1, "frm_payload": payload, "decoded_payload": decoded}
    received_at = air.stamp("%Y-%m-%dT%H:%M:%S.%f000Z")
    message = {"end_device_ids": ids, "received_at": received_at, "uplink_message": uplink}
    return [_json(message, topic=air.topic.replace("+", "simulated@ttn"))]


def _chirpstack(air: Air) -> list[Sent]:
    (payload, decoded), info = _lorawan(air), {"devEui": air.device_id}
    message = {
        "time": air.time.isoformat(),
        "deviceInfo": info,
        "fCnt": air.number,
        "data": payload,
        "object": decoded,
    }
    return [_json(message, topic=air.topic.replace("+", "simulated"), query="?event=up")]


def _plain(air: Air) -> list[Sent]:
    values = {"pm25": air.pm25, "pm10": air.pm10, "temperature": air.temperature, "humidity": air.humidity}
    return [_json({"time": air.time.isoformat(), **values})]


# What it sends, and how many seconds apart.
FIRMWARE: dict[str, tuple[Callable[[Air], list[Sent]], float]] = {
    "airrohr": (_airrohr, 145),
    "purpleair": (_purpleair, 120),
    "airgradient": (_airgradient, 60),
    "smartcitizen": (_smartcitizen, 60),
    "esphome": (_esphome, 60),
    "tasmota": (_tasmota, 300),
    "ttn": (_ttn, 900),
    "chirpstack": (_chirpstack, 900),
    "json": (_plain, 60),
}
