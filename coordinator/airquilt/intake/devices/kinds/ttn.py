"""The Things Stack, version 3. The device's payload formatter names its values."""

from collections.abc import Iterator

from airquilt.intake.devices.kind import Kind, Message, Step, Value, decoded, document


def read(message: Message) -> Iterator[Value]:
    fields = document(message)
    uplink = fields.get("uplink_message", {})
    # Joins, the console's tests and uplinks of the network's own hold no readings.
    has_payload = fields["end_device_ids"] and uplink.keys() & {"frm_payload", "decoded_payload"}
    if has_payload and not fields.get("simulated"):
        remedy = "give the device an uplink payload formatter"
        yield from decoded(uplink.get("decoded_payload"), fields.get("received_at"), remedy)


STEP = Step(
    "In the console, open the application, then Integrations, Webhooks, 'Add webhook' and 'Custom webhook'. "
    "Tick 'Use basic access authentication' and 'Uplink message', and leave that one's path empty.",
    "Webhook ID: airquilt-{username}\nWebhook format: JSON\nBase URL: {url}\n"
    "Username: {username}\nPassword: {password}",
)
KIND = Kind(
    "LoRaWAN, on The Things Stack", read, pace_s=3600, post_steps=(STEP,), topic="v3/+/devices/{sender}/up",
    sender_is="end device ID", sender_at=("end_device_ids", "device_id"), tls=True, mapped=True,
)  # fmt: skip
