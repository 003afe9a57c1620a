"""The network as a whole: how it stands, its settings, and who may use it."""

from typing import Any, TypedDict, get_args

from flask import Response, g, jsonify
from pydantic import Field, create_model

from airquilt.analysis.aqi import STANDARDS, standard_named
from airquilt.core.roles import Role
from airquilt.core.times import iso, iso_or_none, now_ms
from airquilt.services.maps.view import describe_standard
from airquilt.services.publishing.assistant_link import link_state
from airquilt.services.requests import Ask, Confirmable, Name
from airquilt.services.settings import change_destinations, change_settings
from airquilt.services.status import Status, network_status
from airquilt.store import tokens
from airquilt.store.settings import Settings, Values, load_settings
from airquilt.web.api.routes import Routes
from airquilt.web.context import store
from airquilt_agent.protocol.errors import InputError

blueprint = Routes("network", __name__)


# Only the fields of Settings, since one may be valid only together with another that is stored.
FIELDS: dict[str, Any] = {name: (field.annotation, field) for name, field in Settings.model_fields.items()}
SettingsChange = create_model("SettingsChange", __base__=Confirmable, **FIELDS)


class DestinationsChange(Ask):
    add: list[str] = Field(default=[], max_length=100, description="Apprise URLs.")
    remove: list[int] = Field(default=[], max_length=100, description="Places in `notify`, from 0.")


class NewToken(Ask):
    name: Name
    role: Role = "admin"


@blueprint.get("/status", role="viewer")
def status() -> Status:
    """The last analysis cycle, what it is waiting for, and what the page needs to draw."""
    return network_status(store(), g.token, now_ms=now_ms())


@blueprint.get("/settings", role="viewer")
def get_settings() -> Response:
    """The settings, and the choices for them. Passwords and tokens are not shown."""
    choices = {
        "standard": [describe_standard(standard_named(name)) for name in STANDARDS],
        "map_method": get_args(Settings.model_fields["map_method"].annotation),
    }
    settings = load_settings(store())
    link = link_state(store(), settings)
    return jsonify(
        values=settings.shown(),
        choices=choices,
        home_assistant_link=link and {"problem": link.problem, "since": iso(link.since_ms)},
    )


@blueprint.patch("/settings", role="admin")
@blueprint.input(SettingsChange)
def patch_settings(json_data: Confirmable) -> Values:
    """Change the settings that are given. A change that would delete stored readings needs `confirm`."""
    changes = json_data.model_dump(exclude_unset=True, exclude={"confirm"})
    if (urls := changes.get("notify")) and not "".join(urls).strip():
        raise InputError("notify: no URL is given; to remove every destination, send an empty list")
    return change_settings(store(), changes, confirmed=json_data.confirm).shown()


@blueprint.post("/settings/notify", role="admin")
def change_notify(asked: DestinationsChange) -> Values:
    """Add or remove destinations of alerts, and keep the others."""
    return change_destinations(store(), add=asked.add, remove=asked.remove).shown()


class TokenRow(TypedDict):
    id: int
    kind: str
    name: str
    role: Role
    user: str | None
    current: bool
    made: str
    expires: str | None


@blueprint.get("/tokens", role="admin")
def list_tokens() -> list[TokenRow]:
    """API tokens, login links, invitations and browser sessions. `current` marks the one that is asking."""
    return [
        {
            "id": token.id,
            "kind": token.kind,
            "name": token.name,
            "role": token.role,
            "user": token.user,
            "current": token.id == g.token.id,
            "made": iso(token.made_ms),
            "expires": iso_or_none(token.expires_ms),
        }
        for token in tokens.listing(store(), now_ms=now_ms())
    ]


@blueprint.post("/tokens", role="admin")
def add_token(asked: NewToken) -> dict[str, str]:
    """Make an API token. It is shown this once."""
    secret = tokens.issue(store(), "api", asked.name, role=asked.role, owner=g.token.owner, now_ms=now_ms())
    return {"token": secret}


@blueprint.delete("/tokens/<int:number>", role="admin")
def revoke_token(number: int) -> None:
    """End a token, link or session, and the sessions that were opened with it."""
    tokens.revoke(store(), number)
