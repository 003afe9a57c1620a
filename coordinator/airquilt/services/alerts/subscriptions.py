"""Each person's choice of which alerts reach them, where, and whether a digest does."""

from typing import TypedDict

from pydantic import Field

from airquilt.core.alert_topics import TOPICS, Topic
from airquilt.formats.wording import listed
from airquilt.services.alerts.destinations import EMAIL, is_deliverable, mail_account
from airquilt.services.requests import PRINTABLE, Ask, Name
from airquilt.store import Store, activity, alerts, users
from airquilt.store.settings import HIDDEN, load_settings
from airquilt.store.users import User
from airquilt_agent.protocol.errors import InputError

NO_MAIL = "the network has no mail account to send from; an admin can add a mailtos:// URL to where alerts go"


class AlertChoice(Ask):
    """What is not given stays as it is."""

    destination: str = Field(
        default="",
        max_length=2000,
        pattern=PRINTABLE,
        repr=False,
        description="An email address or, from an admin, an Apprise URL. Empty: nowhere.",
    )
    topics: list[Topic] = Field(default=[], max_length=len(TOPICS))
    digest_hour: int | None = Field(
        default=None, ge=0, le=23, description="In the network's zone. Null: none."
    )


class UsersAlertChoice(AlertChoice):
    name: Name


class Subscription(TypedDict):
    """Of an Apprise URL, `destination` has only the service. `problem` says why nothing gets there."""

    destination: str
    topics: list[str]
    digest_hour: int | None
    problem: str


def subscription_of(store: Store, user: User) -> Subscription:
    return {
        "destination": _shown(user.destination),
        "topics": user.topics,
        "digest_hour": user.digest_hour,
        "problem": _problem(store, user),
    }


def _shown(destination: str) -> str:
    is_url = destination and not EMAIL.fullmatch(destination)
    return f"{destination.partition(':')[0]}://{HIDDEN}" if is_url else destination


def _problem(store: Store, user: User) -> str:
    if not user.destination:
        return (
            "nothing is sent until there is an address" if user.topics or user.digest_hour is not None else ""
        )
    if EMAIL.fullmatch(user.destination) and not mail_account(load_settings(store)):
        return NO_MAIL
    failing = alerts.notice_targets(store).get(user.target)
    return "the last message could not be sent, and will be tried again" if failing else ""


def choose_alerts(store: Store, name: str, asked: AlertChoice, *, any_url: bool, now_ms: int) -> Subscription:
    """A URL makes the coordinator contact a host, so one is taken only with `any_url`."""
    user, destination = users.get(store, name), asked.destination.strip()
    chosen = asked.model_dump(include={"digest_hour"}, exclude_unset=True)
    if "topics" in asked.model_fields_set:
        chosen["topics"] = [topic for topic in TOPICS if topic in asked.topics]
    if "destination" in asked.model_fields_set and destination != _shown(user.destination):
        _check(store, destination, any_url=any_url)
        chosen["destination"] = destination
    if (after := user._replace(**chosen)) != user:
        with store.writing():
            users.change(store, user, **chosen, digest_ms=now_ms)
            digest = "no digest" if after.digest_hour is None else f"a digest at {after.digest_hour:02}:00"
            place = ", at a new address" * (after.destination not in ("", user.destination))
            what = f"{listed(after.topics) or 'no'} alerts and {digest}" if after.destination else "nothing"
            activity.note(store, f"Chose that {user.name} gets {what}{place}.")
    return subscription_of(store, after)


def _check(store: Store, destination: str, *, any_url: bool) -> None:
    if EMAIL.fullmatch(destination):
        if not mail_account(load_settings(store)):
            raise InputError(NO_MAIL)
    elif destination and not any_url:
        raise InputError(
            "that is no email address; for a chat or a push service, ask an admin to set its URL"
        )
    elif destination and (HIDDEN in destination or not is_deliverable(destination)):
        raise InputError("that is neither an email address nor a whole Apprise URL, such as json://HOST/PATH")
