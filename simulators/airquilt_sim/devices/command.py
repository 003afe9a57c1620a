"""The `airquilt-sim device` command."""

import json
import zlib
from datetime import UTC, datetime
from itertools import count as counting
from typing import TextIO

import click

from airquilt.cli.terminal import say
from airquilt_agent.protocol.console import stop_on_signals


@click.command()
@click.argument("setup_file", metavar="[SETUP]", type=click.File(encoding="utf-8"), default="-")
@click.option("--interval", type=click.FloatRange(0), metavar="S", help="Default: its firmware's.")
@click.option("--count", type=click.IntRange(1), metavar="N", help="Stop after so many sendings.")
@click.option("--mqtt", is_flag=True, help="Publish, where the device could also post.")
@click.option("--repeat", is_flag=True, help="Send each message twice.")
@click.option("--garble", is_flag=True, help="Cut every third message short.")
@click.option("--site", type=click.IntRange(0, 10_000), default=0, metavar="N", help="Of the simulated city.")
def device(
    setup_file: TextIO,
    interval: float | None,
    count: int | None,
    mqtt: bool,
    repeat: bool,
    garble: bool,
    site: int,
) -> None:
    """Play the device whose SETUP `airquilt node add --kind KIND --format json` has printed."""
    from airquilt_sim.city import City
    from airquilt_sim.devices.messages import FIRMWARE, Air
    from airquilt_sim.devices.sending import sender

    try:
        setup = json.load(setup_file)
        firmware, pace_s = FIRMWARE[setup["kind"]]
    except (ValueError, LookupError, TypeError):
        raise click.UsageError(
            "SETUP must be what `airquilt node file NAME --format json` prints for a device"
        ) from None
    stop, city, failed = stop_on_signals(), City(), False
    sensor = city.sensor(city.sites(site + 1), site)
    device_id = setup.get("device_id") or f"{zlib.crc32(setup.get('url', '').encode()):016x}"
    with sender(setup, by_mqtt=mqtt) as send:
        for number in range(count) if count else counting():
            if number and stop.wait(pace_s if interval is None else interval):
                break
            now = datetime.now(UTC)
            true = {label.quantity: round(value, 1) for label, value in sensor(now.timestamp()).items()}
            values = true["pm25"], true["pm10"], true["temperature"], true["humidity"]
            air = Air(now, number, setup.get("topic", ""), *values, device_id=device_id)
            garbled = garble and number % 3 == 2
            for sent in firmware(air):
                cut = sent._replace(body=sent.body[: len(sent.body) // 8]) if garbled else sent
                problem = [send(cut) for _ in range(1 + repeat)][-1]
                failed |= bool(problem)
            say(f"{air.stamp()} PM2.5 {air.pm25} µg/m³: {problem or 'sent'}")
    if failed:
        raise click.ClickException("not all was taken")
