"""Commands that run and look after the coordinator."""

import json
import re
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from airquilt.cli.commands import airquilt, existing_file
from airquilt.cli.stores import given_database, mind_a_new_store, opened
from airquilt.cli.terminal import confirming, say, show_rows
from airquilt.core.roles import ROLES, Role
from airquilt.core.times import as_datetime, iso, iso_or_none, now_ms
from airquilt_agent.protocol.console import start_logging, stop_on_signals

if TYPE_CHECKING:
    from airquilt.runtime.supervisor import Address
    from airquilt.store import Store

DEFAULT_PORT = 8750
port_number = click.IntRange(0, 65535)


def _host_and_port(_context: click.Context, _option: click.Parameter, text: str | None) -> "Address | None":
    if text is None:
        return None
    found = re.fullmatch(r"([A-Za-z0-9.-]+):(\d{1,5})", text)
    if not found or found[1] == "0.0.0.0" or int(found[2]) > 65535:
        raise click.BadParameter(
            "give the name or address that devices reach, and a port, as in 192.168.1.20:8080"
        )
    from airquilt.runtime.supervisor import Address

    return Address(found[1], int(found[2]))


_plain_option = partial(click.option, metavar="HOST:PORT", callback=_host_and_port)


@airquilt.command()
@click.option(
    "--port",
    type=port_number,
    default=DEFAULT_PORT,
    metavar="N",
    help=f"The page's. Default: {DEFAULT_PORT}.",
)
@click.option("--mqtt-port", type=port_number, metavar="N", help="Default: 1883, or 8883 for Mosquitto.")
@click.option(
    "--device-port",
    type=port_number,
    metavar="N",
    help="For devices' MQTT with TLS. Default: after Mosquitto's.",
)
@click.option("--broker", default="embedded", metavar="embedded|mosquitto|URL", envvar="AIRQUILT_BROKER")
@click.option(
    "--broker-ca", type=existing_file, help="The CA of an mqtts:// broker, if the system does not know it."
)
@click.option("--public-host", metavar="NAME", help="The name by which field nodes reach Mosquitto.")
@click.option("--public-url", metavar="URL", help="The page's address behind an HTTPS proxy.")
@_plain_option(
    "--plain-http", help="Also take devices' posts, and nothing else, here without TLS. Default: off."
)
@_plain_option(
    "--plain-mqtt", help="Also take devices' MQTT, and nothing else, here without TLS. Default: off."
)
@click.option(
    "--role", "roles", multiple=True, type=click.Choice(["ingest", "analysis", "web"]), help="Default: all."
)
@click.option("--dask", metavar="ADDRESS", help="Run the cycle's tasks on this Dask cluster.")
def serve(data: Path, broker_ca: Path | None, roles: tuple[str, ...], **others: Any) -> None:
    """Run the broker, ingest, analysis and the page."""
    from airquilt.runtime.supervisor import ROLES, Coordinator, Options

    mind_a_new_store(data)
    start_logging()
    stop = stop_on_signals()
    ca = broker_ca.read_text(encoding="ascii", errors="replace") if broker_ca else None
    options = Options(data, broker_ca=ca, roles=roles or ROLES, database=given_database(), **others)
    with Coordinator(options, stop) as coordinator:
        if coordinator.broker_url:
            say(f"The broker is at {coordinator.broker_url}, and the data in {data}.")
        if coordinator.url:
            click.echo(f"airquilt is running. Log in at {coordinator.login_link()}")
        coordinator.run(stop)


def page_url(store: "Store") -> str:
    return str(store.get("page", f"http://127.0.0.1:{DEFAULT_PORT}"))


@airquilt.group(invoke_without_command=True)
@click.option("--name", default="", help="What the token is for.")
@click.option("--login", is_flag=True, help="Print a login link for the page instead.")
@click.option("--role", type=click.Choice(ROLES), default="admin", help="What it may do. Default: admin.")
def token(data: Path, name: str, login: bool, role: Role) -> None:
    """Print a new API token."""
    from airquilt.store import tokens

    with opened(data, create=True) as store:
        click.echo(
            tokens.login_link(store, page_url(store), role=role, now_ms=now_ms())
            if login
            else tokens.issue(store, "api", name, role=role, now_ms=now_ms())
        )


@token.command("list")
def list_tokens(store: "Store", style: str) -> None:
    """List tokens, login links, invitations and browser sessions."""
    from airquilt.store import tokens

    found = tokens.listing(store, now_ms=now_ms())
    rows = [{**t._asdict(), "made": iso(t.made_ms), "expires": iso_or_none(t.expires_ms)} for t in found]
    show_rows(("id", "kind", "name", "made", "expires", "role", "user"), rows, style)


@token.command("revoke")
@click.argument("number", type=int)
def revoke_token(store: "Store", number: int) -> None:
    """End a token, link or session."""
    from airquilt.store import tokens

    tokens.revoke(store, number)
    say(f"Token {number} no longer works.")


@airquilt.command()
@click.argument("name", required=False)
@click.argument("values", nargs=-1)
def config(name: str | None, values: tuple[str, ...], data: Path, style: str, yes: bool) -> None:
    """Show the network's settings, or set NAME to VALUES."""
    from airquilt.services.settings import change_settings
    from airquilt.store.settings import Settings, load_settings

    name = name and name.replace("-", "_")
    if name and name not in Settings.model_fields:
        raise click.UsageError(
            f"there is no setting '{name}'; choose from {', '.join(Settings.model_fields)}"
        )
    with opened(data, create=True) as store:
        if name and values:
            changes = {name: list(values) if name == "notify" else " ".join(values)}
            confirming(lambda confirmed: change_settings(store, changes, confirmed=confirmed), yes=yes)
        shown = load_settings(store).shown()
    if style != "json":
        shown = {k: v if isinstance(v, str) else json.dumps(v, ensure_ascii=False) for k, v in shown.items()}
    rows = [
        {"name": key, "value": value, "meaning": Settings.model_fields[key].description}
        for key, value in shown.items()
        if name in (None, key)
    ]
    show_rows(("name", "value", "meaning"), rows, style)


@airquilt.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path), required=False)
def backup(store: "Store", folder: Path | None) -> None:
    """Copy everything, keys included, into a new FOLDER. To restore, serve that folder."""
    from airquilt.store.backup import back_up

    folder = folder or Path(f"airquilt-backup-{as_datetime(now_ms()):%Y%m%d-%H%M%S}")
    back_up(store, folder)
    click.echo(folder)
    say(f"To restore, stop `airquilt serve`, and start it with the same options and --data {folder}")


@airquilt.command("move-store")
def move_store(data: Path) -> None:
    """Copy the folder's SQLite store into the empty --database, verify it, and use that from now on."""
    from airquilt.store import backup
    from airquilt.store.database import DATABASE_ERRORS

    if not (url := given_database()):
        raise click.UsageError("say where to, with --database postgresql://USER:PASSWORD@HOST/NAME")
    try:
        counts = backup.move_store(data, url)
    except DATABASE_ERRORS as error:
        raise click.ClickException(f"nothing was moved: {error}") from None
    say(
        f"Moved and verified {sum(counts.values()):,} rows in {len(counts)} tables. "
        f"{data} now uses PostgreSQL; its SQLite file is as it was, and can be deleted."
    )


@airquilt.command()
def rebuild(store: "Store") -> None:
    """Work out all hourly values again from the readings."""
    from airquilt.store.compaction import rebuild_hours

    rebuild_hours(store)
    say("The hourly values have been rebuilt.")


@airquilt.command()
def reader(store: "Store", style: str) -> None:
    """Print the read-only account on Mosquitto, for Telegraf, Node-RED or Home Assistant."""
    from airquilt.intake.broker.mosquitto import READER, reader_password
    from airquilt.services.nodes.enrolment import broker_for_nodes

    if not (broker := broker_for_nodes(store))["managed"]:
        raise click.ClickException(
            f"only `serve --broker mosquitto` makes accounts; the broker is {broker['url']}"
        )
    account = {"broker": broker["url"], "username": READER, "password": reader_password(store)}
    show_rows(
        (*account, "ca"), [account | {"ca": str(store.folder.absolute() / "mosquitto" / "ca.pem")}], style
    )
