"""The network as a whole: how it stands, its settings, and who may use it."""

from typing import Any, TypedDict, get_args

from flask import Response, g, jsonify
from pydantic import Field, create_model

from airquilt.analysis.aqi import STANDARDS, standard_named
from airquilt.core.periods import Period
from airquilt.core.roles import Role
from airquilt.core.rows import Span
from airquilt.core.times import HOUR_MS, iso, iso_or_none, now_ms
from airquilt.services.feeds.listing import Credit, credits
from airquilt.services.maps.layers import STREETS, Layer
from airquilt.services.maps.view import Scale, describe_standard
from airquilt.services.publishing.assistant_link import link_state
from airquilt.services.requests import Ask, Confirmable, Name
from airquilt.services.settings import change_destinations, change_settings
from airquilt.store import alerts, daily, glance, hours, results, tokens
from airquilt.store.results import CycleReport
from airquilt.store.settings import Settings, Values, load_settings
from airquilt.web import access
from airquilt.web.api.routes import Routes
from airquilt.web.context import store
from airquilt_agent.protocol.errors import InputError
from airquilt_agent.protocol.version import __version__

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


class CycleStatus(TypedDict):
    made: str
    hour: str | None
    outdated: bool
    error: str
    waiting: dict[str, str]
    total_s: float


class Status(TypedDict):
    version: str
    role: Role
    user: str | None
    time: str
    timezone: str
    tile_url: str
    tile_credit: str
    credits: list[Credit]
    public_view: bool
    standard: Scale
    nodes: int
    open_alerts: int
    maps: list[str]
    streets: bool
    cycle: CycleStatus | None
    record: Span | None


@blueprint.get("/status", role="viewer")
def status() -> Status:
    """The last analysis cycle, what it is waiting for, and what the page needs to draw."""
    settings, cycle, now = load_settings(store()), results.load(store(), CycleReport), now_ms()
    return Status(
        version=__version__,
        role=g.token.role,
        user=g.token.person,
        time=iso(now),
        timezone=settings.timezone,
        tile_url=settings.for_browser(access.may("admin")).tile_url,
        tile_credit=settings.tile_credit,
        credits=credits(store()),
        public_view=settings.public_view,
        standard=describe_standard(settings.aqi),
        nodes=glance.node_count(store()),
        open_alerts=sum(not a.acknowledged_ms and a.snoozed_ms <= now for a in alerts.open_alerts(store())),
        maps=results.variants(store(), Layer),
        streets=glance.has_asset(store(), STREETS),
        record=_record(cycle, now),
        cycle=None
        if cycle is None
        else {
            "made": iso(cycle.ended_ms),
            "hour": iso_or_none(cycle.hour_ms),
            "outdated": cycle.revision != store().revision,
            "error": cycle.error,
            "waiting": cycle.waiting,
            "total_s": cycle.total_s,
        },
    )


def _record(cycle: CycleReport | None, now: int) -> Span | None:
    """Roughly, since the page asks often: from the first day with hourly values to the newest analysed hour.

    A network with no hourly values has the span of its daily readings.
    """
    if (days := hours.span(store())) is None:
        sampled = daily.extent(store(), Period())
        return None if sampled is None else {"from": iso(sampled.start_ms), "to": iso(sampled.end_ms)}
    whole = Period.of_days(*days)
    end_ms = cycle.hour_ms + HOUR_MS if cycle and cycle.hour_ms else min(whole.end_ms, now)
    return {"from": iso(whole.start_ms), "to": iso(end_ms)}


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
