"""Commands for users, and for the history of what they changed."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from airquilt.cli.commands import airquilt
from airquilt.cli.running import page_url
from airquilt.cli.stores import opened
from airquilt.cli.terminal import asking, say, show_rows
from airquilt.core.alert_topics import TOPICS
from airquilt.core.roles import ROLES, Role, with_article
from airquilt.core.times import now_ms

if TYPE_CHECKING:
    from airquilt.services.people.accounts import Invitation
    from airquilt.store import Store

ROLE_HELP = "Viewers read, editors also triage and plan, and admins do the rest."


@airquilt.group()
def user() -> None:
    """Add colleagues, and say what each may do."""


def _tell(invitation: "Invitation") -> None:
    click.echo(invitation["link"])
    say(
        f"Send that link to {invitation['name']}, who chooses a password there. It works once, within a week."
    )


@user.command()
@click.argument("name")
@click.option("--role", type=click.Choice(ROLES), default="viewer", help=f"{ROLE_HELP} Default: viewer.")
def add(name: str, role: Role, data: Path) -> None:
    """Add a user, and print their invitation link."""
    from airquilt.services.people.accounts import add_user

    with opened(data, create=True) as store:
        _tell(asking(add_user, store, name=name, role=role, page_url=page_url(store)))


@user.command()
@click.argument("name")
def invite(store: "Store", name: str) -> None:
    """Print a new link for a user who has lost theirs, or their password."""
    from airquilt.services.people import accounts

    _tell(asking(accounts.invite, store, name=name, page_url=page_url(store)))


@user.command("list")
def list_users(store: "Store", style: str) -> None:
    """List the users."""
    from airquilt.services.people.accounts import user_rows

    rows = [{**row, "topics": " ".join(row["topics"])} for row in user_rows(store, now_ms=now_ms())]
    brief = ("name", "role", "joined", "destination", "topics", "digest_hour", "problem")
    empty = "There are no users. `airquilt user add NAME --role ROLE` invites one."
    show_rows((*brief, "added", "invited_until"), rows, style, brief=brief, empty=empty)


@user.command("role")
@click.argument("name")
@click.argument("role", type=click.Choice(ROLES))
def set_role(store: "Store", name: str, role: Role) -> None:
    """Give a user another role."""
    from airquilt.services.people import accounts

    asking(accounts.set_role, store, name=name, role=role)
    say(f"{name} is now {with_article(role)}.")


@user.command()
@click.argument("name")
@click.option("--to", metavar="ADDRESS", help="An email address or an Apprise URL. Empty: nowhere.")
@click.option(
    "--topic", "topics", multiple=True, type=click.Choice([*TOPICS, "none"]), help="Repeat it for more."
)
@click.option("--digest", type=click.Choice([*map(str, range(24)), "off"]), metavar="HOUR|off")
def alerts(
    store: "Store", name: str, to: str | None, topics: list[str], digest: str | None, style: str
) -> None:
    """Show or choose which alerts reach a user, and the hour of their daily digest."""
    from airquilt.services.alerts.subscriptions import AlertChoice, Subscription, choose_alerts
    from airquilt.store.settings import Values, checked

    given: Values = {} if to is None else {"destination": to}
    if topics:
        given["topics"] = [topic for topic in TOPICS if topic in topics]
    if digest:
        given["digest_hour"] = None if digest == "off" else int(digest)
    chosen = choose_alerts(store, name, checked(AlertChoice, given), any_url=True, now_ms=now_ms())
    show_rows(Subscription, [{**chosen, "topics": " ".join(chosen["topics"])}], style)


@user.command()
@click.argument("name")
def remove(store: "Store", name: str, yes: bool) -> None:
    """Remove a user, with their sessions and tokens."""
    from airquilt.services.people import accounts

    asking(accounts.remove_user, store, yes=yes, name=name)
    say(f"{name} is removed.")


@airquilt.command()
@click.argument("search", default="")
@click.option("--limit", type=click.IntRange(1), default=100, metavar="N", help="Default: 100.")
def activity(store: "Store", search: str, limit: int, style: str) -> None:
    """Show who changed what and when, newest first; or only the changes that mention SEARCH."""
    from airquilt.services.people.activity import ActivityRow, activity_rows

    rows = asking(activity_rows, store, search=search, limit=limit)
    show_rows(ActivityRow, rows, style, empty="No such change has been made.")
