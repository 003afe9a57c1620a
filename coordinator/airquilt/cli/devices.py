"""Commands for devices that run someone else's firmware. `node add --kind` enrols them."""

import json
import shlex
import textwrap
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from airquilt.cli.commands import airquilt, existing_file, format_option, together
from airquilt.cli.terminal import asking, say, show_rows
from airquilt.core.times import duration, now_ms

if TYPE_CHECKING:
    from airquilt.services.devices.traffic import DeviceRecord
    from airquilt.store import Store

LOOK_EVERY_S = 0.5

text_or_json = format_option("text", "json")
ca_option = click.option(
    "--broker-ca",
    type=existing_file,
    callback=lambda _context, _option, path: path and Path(path).read_text("ascii", "replace"),
    help="The CA of that broker, if the system does not know it.",
)
route_options = together(
    click.option("--device-id", metavar="ID", help="The serial number, topic or id that a device goes by."),
    click.option("--broker", metavar="URL", help="A broker of your own, as mqtt://USER:PASSWORD@HOST."),
    ca_option,
    click.option("--topic", help="Its topic on that broker, if it is not the usual one."),
)


def print_setup(store: "Store", name: str, style: str = "text") -> None:
    from airquilt.services.devices.setup import setup

    found = setup(store, name)
    if style == "json":
        click.echo(json.dumps(found, ensure_ascii=False, indent=2))
    for step in found["steps"] if style != "json" else ():
        click.echo(f"{step['text']}\n\n{textwrap.indent(step['code'], '    ')}\n")
    for caution in found["cautions"]:
        say(caution["text"] + (f"\n\n    {caution['code']}\n" if caution["code"] else ""))
    if not store.get("page") and not store.get("broker"):
        say(
            f"`airquilt serve` has not run in {store.folder}, so that is its usual address on this machine. "
            "Check --data; once it runs, `airquilt node file NAME` prints this again."
        )


def await_first_message(store: "Store", name: str) -> None:
    from airquilt.services.devices.traffic import device_record

    record, told = device_record(store, name), set[str]()
    if not record["messages"]:
        say(f"Waiting for its first message. Ctrl-C stops waiting, and {name} stays enrolled.")
    with suppress(KeyboardInterrupt):
        while not (record := device_record(store, name))["messages"]:
            news = {f"A message was refused: {refusal['reason']}." for refusal in record["refused"]}
            for sentence in sorted((news | {record["broker_problem"]}) - told - {""}):
                say(sentence)
                told.add(sentence)
            time.sleep(LOOK_EVERY_S)
        _print_record(record, say)


def _print_record(record: "DeviceRecord", echo: Callable[[str], None]) -> None:
    echo(
        f"{record['node']}: {record['title']}"
        + (f", with the id {record['device_id']}" if record["device_id"] else "")
    )
    if record["broker"]:
        echo(f"Broker: {record['broker']} ({record['broker_problem'] or 'connected'})")
    if record["last_heard"]:
        echo(f"Messages: {record['messages']:,}, of which {record['unreadable']:,} could not be read")
        echo(f"Pace: about every {duration(1000 * record['pace_s'])}" + ", assumed" * record["pace_assumed"])
        if record["says_indoors"]:
            echo("It says that it is indoors. If it is, `airquilt site set --indoor` keeps it off the map.")
        if record["too_early"]:
            echo(
                "Its readings are dated before the node's start, so they are kept but not analysed. "
                "Set its clock, or take them in with `airquilt node since`."
            )
        echo(
            f"\nIts last message, at {record['last_heard']}:\n{textwrap.indent(record['last_message'] or '', '    ')}\n"
        )
    else:
        echo("It has sent nothing yet.")
    width = max((len(row["field"]) for row in record["fields"]), default=0)
    for row in record["fields"]:
        value = "" if row["value"] is None else f"{row['value']:.7g}"
        echo(f"    {row['field']:{width}}  {value:>10}  {row['label'] or 'stored, but not analysed'}")
    if record["mapped"] and record["fields"]:
        echo(f"\nTo say what a field is: airquilt device map {shlex.quote(record['node'])} 'FIELD=no2 (ppb)'")
    for refusal in record["refused"]:
        echo(f"Refused {refusal['times']:,}, last at {refusal['last']}: {refusal['reason']}.")
    for kept in record["kept"][:5]:
        echo(f"Kept at {kept['time']}, since {kept['problem']}:\n    {' '.join(kept['body'].split())[:200]}")


@airquilt.group()
def device() -> None:
    """Watch, map and find devices such as airRohr, PurpleAir and ESPHome."""


@device.command()
@click.argument("name")
@click.option("--wait", is_flag=True, help="Wait for its first message.")
@text_or_json
def show(store: "Store", name: str, wait: bool, style: str) -> None:
    """Show a device's last message, its fields, and what could not be read."""
    from airquilt.services.devices.traffic import device_record

    if wait:
        await_first_message(store, name)
    if style == "json":
        click.echo(json.dumps(device_record(store, name), ensure_ascii=False, indent=2))
    elif not wait:
        _print_record(device_record(store, name), click.echo)


@device.command("map")
@click.argument("name")
@click.argument("pairs", nargs=-1, required=True, metavar="FIELD=QUANTITY...")
def map_fields(store: "Store", name: str, pairs: tuple[str, ...]) -> None:
    """Say what fields are, as in 'dust=pm25' or 'gas=no2 (ppb)'. 'FIELD=' takes one out of analysis.

    It holds for the readings that have arrived already too.
    """
    from airquilt.services.devices import traffic

    if wrong := next((pair for pair in pairs if "=" not in pair), None):
        raise click.UsageError(f"write '{wrong}' as FIELD=QUANTITY; `airquilt device show` lists the fields")
    fields = {field: label for field, _, label in (pair.rpartition("=") for pair in pairs)}
    asking(traffic.map_fields, store, node=name, fields=fields)
    for row in traffic.device_record(store, name)["fields"]:
        if row["field"] in fields:
            say(f"{row['field']} is {row['label'] or 'not analysed'}, in its earlier readings too.")


@device.command("set")
@click.argument("name")
@route_options
def set_route(store: "Store", name: str, **route: Any) -> None:
    """Change a device's id, broker or topic. --broker '' returns it to the coordinator's own."""
    from airquilt.services.devices import enrolling

    if all(value is None for value in route.values()):
        raise click.UsageError("give --device-id, --broker or --topic")
    asking(enrolling.reroute, store, node=name, **route)
    say(f"Saved. `airquilt node file {shlex.quote(name)}` prints what to type into it.")


@device.command()
def offers(store: "Store", style: str) -> None:
    """List devices that have announced themselves or been overheard, and are not enrolled."""
    from airquilt.services.devices import brokers

    rows = brokers.offers(store, now_ms=now_ms())
    shown = rows if style == "json" else [{**row, "measures": " ".join(row["measures"])} for row in rows]
    empty = "None yet. `airquilt device broker add URL` looks for devices on a broker of your own."
    show_rows(("title", "kind", "device_id", "broker", "measures"), shown, style, empty=empty)
    if rows and style == "table":
        say(
            "Enrol one with: airquilt node add NAME --kind KIND --device-id ID [--broker URL] --lat Y --lon X"
        )


@device.group()
def broker() -> None:
    """Add, list and remove your own brokers."""


@broker.command("add")
@click.argument("url")
@ca_option
def add_broker(store: "Store", url: str, broker_ca: str | None) -> None:
    """Look for devices on the broker at mqtt://USER:PASSWORD@HOST. Nothing is published there."""
    from airquilt.services.devices import brokers

    asking(brokers.add_broker, store, broker=url, broker_ca=broker_ca)
    say("`airquilt serve` listens there from now on, and `airquilt device offers` lists what it finds.")


@broker.command("list")
def list_brokers(store: "Store", style: str) -> None:
    """Show each broker, and why it is not connected, if it is not."""
    from airquilt.services.devices import brokers

    columns = ("id", "broker", "discover", "devices", "problem", "since")
    show_rows(
        columns, brokers.broker_rows(store), style, empty="None. Add one with `airquilt device broker add`."
    )


@broker.command("remove")
@click.argument("number", type=int)
def remove_broker(store: "Store", number: int) -> None:
    """Leave a broker that no node is heard on."""
    from airquilt.services.devices import brokers

    brokers.remove_broker(store, number)
    say(f"Broker {number} is no longer listened to.")
