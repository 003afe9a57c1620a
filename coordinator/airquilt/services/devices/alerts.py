"""What is wrong with devices, which send no heartbeat to say so themselves."""

from collections.abc import Iterator
from urllib.parse import urlsplit

from airquilt.core.times import DAY_MS, HOUR_MS, local
from airquilt.intake.devices import credentials
from airquilt.services.alerts.conditions import Condition
from airquilt.services.devices.brokers import UNTRIED
from airquilt.services.devices.listeners import listeners
from airquilt.services.nodes.members import Member
from airquilt.store import Store, devices
from airquilt.store.settings import Settings
from airquilt_agent.protocol.quantities import QUANTITIES, parse_label

BROKER_CAUSE = "device_broker"
BROKER_PATIENCE_MS = 120_000
REMOVED_MS = 7 * DAY_MS  # A sensor that has been away this long was taken out on purpose.


def failed_sensors(members: list[Member], settings: Settings) -> Iterator[Condition]:
    """Firmware leaves a failed sensor out, and goes on sending the others."""
    for member in members:
        if member.node.source != "device" or not member.in_service or not member.heard_ms:
            continue
        failed = {
            channel.name: channel.heard_ms
            for channel in member.channels
            if channel.heard_ms
            and max(member.patience_ms, HOUR_MS / 2) < member.heard_ms - channel.heard_ms < REMOVED_MS
            and any(parse_label(label).quantity in QUANTITIES for label in channel.values)
        }
        if failed:
            said = (
                f"Sensor {name} has given no value since {local(ms, settings.timezone)}."
                for name, ms in failed.items()
            )
            yield Condition(
                "board", member.node.name, " ".join([*said, "The device still sends."]), min(failed.values())
            )


def silence_remedies(store: Store) -> dict[str, str]:
    """By node. Mosquitto turns a device away without telling us, so one that is on its port is only silent."""
    own = urlsplit(listeners(store)["own"] or "")
    if own.scheme != "mqtts":
        return {}
    return {
        device.name: f" A device that publishes with TLS must use port {own.port}, not the agents' port."
        for device in devices.listing(store)
        if device.broker == devices.OWN_BROKER and credentials.writable(device)
    }


def broker_troubles(store: Store, now_ms: int) -> Iterator[Condition]:
    """One alert for the operator's brokers. Their devices raise none for their silence meanwhile."""
    tried = [broker for broker in devices.brokers(store) if broker.problem not in ("", UNTRIED)]
    if down := [broker for broker in tried if now_ms - broker.since_ms >= BROKER_PATIENCE_MS]:
        message = f"Devices on your broker are not heard: {'; '.join(broker.problem for broker in down)}."
        yield Condition(BROKER_CAUSE, "", message, min(broker.since_ms for broker in down))
