"""ChirpStack, version 4. It posts every event of every device of an application, and a codec names the values."""

from collections.abc import Iterator

from airquilt.intake.devices.kind import Kind, Message, Step, Value, decoded, document


def read(message: Message) -> Iterator[Value]:
    if message.event not in ("up", ""):
        return
    fields = document(message)
    if fields["deviceInfo"] and (fields.get("data") or fields.get("object")):
        yield from decoded(fields.get("object"), fields.get("time"), "give the device profile a codec")


STEP = Step(
    "Open the application, then Integrations and HTTP. If it has a URL already, add this one after a comma.",
    "Payload encoding: JSON\nEvent endpoint URL(s): {url}",
)
KIND = Kind(
    "LoRaWAN, on ChirpStack", read, pace_s=3600, post_steps=(STEP,), topic="application/+/device/{sender}/event/up",
    sender_is="device EUI", sender_at=("deviceInfo", "devEui"), secret="path", tls=True, mapped=True,
)  # fmt: skip
