"""Adding, inviting and removing users, and giving them a role."""

from typing import TypedDict

from airquilt.core.confirmation import NeedsConfirmation
from airquilt.core.roles import Role, with_article
from airquilt.core.times import iso, iso_or_none
from airquilt.formats.wording import listed
from airquilt.services.alerts.subscriptions import Subscription, subscription_of
from airquilt.services.requests import Ask, Confirmable, Name
from airquilt.store import Store, activity, tokens, users
from airquilt.store.network import clean_name
from airquilt.store.users import User
from airquilt_agent.protocol.errors import InputError


class OneUser(Ask):
    name: Name


class UserWithRole(OneUser):
    role: Role


class UserRemoval(OneUser, Confirmable):
    pass


class UserRow(Subscription):
    """One who has not `joined` has yet to choose a password."""

    name: str
    role: Role
    joined: bool
    added: str
    invited_until: str | None


class Invitation(TypedDict):
    name: str
    link: str
    expires: str


def user_rows(store: Store, *, now_ms: int) -> list[UserRow]:
    """Every user, with their role and the alerts that they have chosen."""
    invited = {t.owner: t.expires_ms for t in tokens.listing(store, now_ms=now_ms) if t.kind == "invitation"}
    return [
        {
            "name": user.name,
            "role": user.role,
            "joined": user.password_hash is not None,
            "added": iso(user.added_ms),
            "invited_until": iso_or_none(invited.get(user.id)),
            **subscription_of(store, user),
        }
        for user in users.listing(store)
    ]


def add_user(store: Store, asked: UserWithRole, page_url: str, *, now_ms: int) -> Invitation:
    if {*"()"} & {*(name := clean_name(asked.name))}:
        raise InputError("the history uses brackets for tokens and commands; give a name without them")
    with store.writing():
        if taken := users.find(store, name):
            raise InputError(
                f"there is a user '{taken.name}' already; invite them again, or choose another name"
            )
        user = users.add(store, name, asked.role, now_ms=now_ms)
        activity.note(store, f"Added the user {name}, as {with_article(asked.role)}.")
        return _invitation(store, user, page_url, now_ms)


def invite(store: Store, asked: OneUser, page_url: str, *, now_ms: int) -> Invitation:
    """Invite a user who has lost their link or their password. The old password works until the new link is used."""
    with store.writing():
        user = users.get(store, asked.name)
        activity.note(store, f"Made a new invitation for {user.name}.")
        return _invitation(store, user, page_url, now_ms)


def _invitation(store: Store, user: User, page_url: str, now_ms: int) -> Invitation:
    tokens.end_all_of(store, user.id, "invitation")
    secret = tokens.issue(store, "invitation", owner=user.id, now_ms=now_ms)
    expires = iso(now_ms + tokens.LIFETIME_MS["invitation"])
    return {"name": user.name, "link": f"{page_url}/join?token={secret}", "expires": expires}


def set_role(store: Store, asked: UserWithRole) -> None:
    """Give a user another role. It holds at once, for their open sessions and their tokens too."""
    with store.writing():
        if (user := users.get(store, asked.name)).role != asked.role:
            users.change(store, user, role=asked.role)
            activity.note(store, f"Changed the role of {user.name} from {user.role} to {asked.role}.")


def remove_user(store: Store, asked: UserRemoval, *, now_ms: int) -> None:
    """Remove a user, with their sessions and tokens. It always needs `confirm`."""
    with store.writing():
        user = users.get(store, asked.name)
        if not asked.confirm:
            own = [
                t.name for t in tokens.listing(store, now_ms=now_ms) if (t.kind, t.owner) == ("api", user.id)
            ]
            also = f", and ends the tokens that they made: {listed(own)}" if own else ""
            raise NeedsConfirmation(
                f"This logs {user.name} out for good{also}. Their changes stay in the history."
            )
        users.remove(store, user)
        activity.note(store, f"Removed the user {user.name}.")
