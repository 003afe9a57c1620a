"""PurpleAir's data processor. Each laser, and each way of working out its mass, is a channel."""

from collections.abc import Iterator

from airquilt.core.sensor_models import PURPLEAIR_ATM, PURPLEAIR_CF1
from airquilt.intake.devices.kind import Kind, Message, Step, Value, clock_ms, document, named
from airquilt_agent.protocol.quantities import make_label

SIZES = {"pm1_0": make_label("pm1"), "pm2_5": make_label("pm25"), "pm10_0": make_label("pm10")}
WORKINGS = (("atm", "atm", PURPLEAIR_ATM), ("cf1", "cf_1", PURPLEAIR_CF1))
WEATHER = {
    "current_temp_f": make_label("temperature", "°F"),
    "current_humidity": make_label("humidity"),
    "pressure": make_label("pressure"),
}


def read(message: Message) -> Iterator[Value]:
    fields = document(message)
    time_ms = clock_ms(fields["DateTime"].replace("/", "-"))
    for channel, working, model in WORKINGS:
        for laser, suffix in (("a", ""), ("b", "_b")):
            labels = {f"{size}_{working}{suffix}": label for size, label in SIZES.items()}
            yield from named(fields, labels, f"{channel} {laser}", time_ms, model)
    second_chip = {key.removesuffix("_680"): value for key, value in fields.items() if key.endswith("_680")}
    yield from named(second_chip | fields, WEATHER, "weather", time_ms, "purpleair")


STEP = Step(
    "Register the sensor again with PurpleAir. Under 'Data Processors', choose 'Custom' and give this URL.",
    "{url}",
)
KIND = Kind("PurpleAir", read, pace_s=120, post_steps=(STEP,), secret="path", indoors=rb'"place": ?"inside"')
