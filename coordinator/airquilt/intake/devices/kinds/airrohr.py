"""sensor.community's firmware. It posts strings, with no time, and never tries again."""

from collections.abc import Iterator

from airquilt.core.sensor_models import model_name
from airquilt.intake.devices.kind import Kind, Message, Step, Value, document, measured
from airquilt_agent.protocol.quantities import make_label

CHIPS = {"SDS": "SDS011", "PMS": "PMS5003", "": "DHT22"}
LABELS = {
    "P0": make_label("pm1"),
    "P1": make_label("pm10"),
    "P2": make_label("pm25"),
    "temperature": make_label("temperature"),
    "humidity": make_label("humidity"),
    "pressure": make_label("pressure", "Pa"),
    "noise_LAeq": make_label("noise"),
}


def read(message: Message) -> Iterator[Value]:
    for item in document(message)["sensordatavalues"]:
        name = item["value_type"]
        prefix, _, measure = name.partition("_") if "_" in name else ("", "", name)
        if measure in LABELS and name not in ("P1", "P2"):  # Those two are a PPD42's counts.
            chip = CHIPS.get(prefix, prefix)
            yield Value(chip, LABELS[measure], measured(item.get("value")), model=model_name(chip))


STEP = Step(
    "On the sensor's own page, open Configuration and then APIs. "
    "Tick 'Send data to custom API', fill this in, and save.",
    "HTTPS: {https}\nServer: {host}\nPath: {path}\nPort: {port}\nUser: {username}\nPassword: {password}",
)
KIND = Kind("airRohr (sensor.community)", read, pace_s=145, post_steps=(STEP,), counts=True)
