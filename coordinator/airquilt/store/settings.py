"""What the operator has chosen for the network."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar
from urllib.parse import quote, urljoin

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from airquilt.analysis.aqi import DEFAULT_STANDARD, Standard, standard_named
from airquilt.core.limit_names import LimitsName
from airquilt.core.thresholds import read_thresholds
from airquilt.core.zones import usable_zone, zone_names
from airquilt.store import Store
from airquilt_agent.protocol.errors import InputError

if TYPE_CHECKING:
    from airquilt_agent.protocol.connection import Broker

# Strict, because its host goes into the page's content security policy.
TILE_URL = re.compile(r"https?://(\{s\}\.)?[A-Za-z0-9.-]+(:[0-9]+)?/(?=.*\{z\})(?=.*\{x\})(?=.*\{y\})[!-~]+")
TILE_KEY = re.compile(r"\?|[0-9A-Za-z]{20}|[0-9A-Fa-f-]{36}")  # A query, a long word or a UUID in the path.
PRINTABLE = r"^[^\x00-\x1f]*$"
HIDDEN = "…"  # Stands for a password or a token.

Values = dict[str, Any]  # Some settings by name, before they have been checked together.
Model = TypeVar("Model", bound=BaseModel)


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    standard: str = Field(default=DEFAULT_STANDARD, description="The AQI standard.")
    timezone: str = Field(
        default="UTC", description="The zone that times are typed in, and shown in on the page."
    )
    map_method: Literal["kriging", "aqinf", "aqinf-cv", "idw"] = Field(
        default="kriging", description="How maps are inferred."
    )
    network_correction: bool = Field(
        default=True, description="Correct each sensor model against the reference stations."
    )
    purpleair_formula: bool = Field(
        default=True, description="Give a PurpleAir the US EPA's formula where nothing better applies."
    )
    aqi_alert: str = Field(
        default="",
        description="Alert when a site's AQI is above this category. Empty: the third; off: never.",
    )
    warning_limits: Literal[LimitsName, "off"] = Field(
        default="eu-2030", description="Alert when tomorrow will probably be over a daily limit of this set."
    )
    thresholds: str = Field(
        default="",
        max_length=1000,
        description="Alert when a site is past one of these: noise above 70, pm10 above 50 over 24 h. Or off.",
    )
    silent_minutes: float = Field(
        default=5, ge=2, le=1e6, description="Alert when a node is unheard for this long."
    )
    notify: list[str] = Field(
        default=[], max_length=20, repr=False, description="Apprise URLs that alerts are sent to."
    )
    home_assistant: bool = Field(
        default=False, description="Announce nodes by Home Assistant's MQTT discovery."
    )
    home_assistant_broker: str = Field(
        default="",
        max_length=2000,
        repr=False,
        description="The broker that Home Assistant has already, as mqtt://USER:PASSWORD@HOST.",
    )
    public_view: bool = Field(default=False, description="Open the site for residents, at /public.")
    public_name: str = Field(
        default="", max_length=80, pattern=PRINTABLE, description="The network's name on the public site."
    )
    public_language: str = Field(
        default="en",
        pattern="^[a-z]{2,3}$",
        description="The public site's language, where a browser asks for none that it has.",
    )
    public_credit: str = Field(
        default="",
        max_length=300,
        pattern=PRINTABLE,
        description="Whom users of the open data must credit, and its licence.",
    )
    tile_url: str = Field(default="", description="Map tiles to draw on, as https://HOST/{z}/{x}/{y}.png.")
    tile_credit: str = Field(
        default="", max_length=300, description="The credit that the tiles' owner asks for."
    )
    share_tile_key: bool = Field(
        default=False, description="Give a key in tile_url to every browser, and not to admins' alone."
    )
    retention_days: int = Field(
        default=0, ge=0, le=100_000, description="Replace older readings by their hourly means. 0 keeps all."
    )
    keep_hourly_values: bool = Field(
        default=True, description="With false, retention_days deletes the hourly means too."
    )

    @field_validator("standard")
    @classmethod
    def _known_standard(cls, name: str) -> str:
        return standard_named(name).name

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        if name not in zone_names():
            raise InputError(f"there is no time zone '{name}'; name it like Europe/Warsaw")
        return name

    @field_validator("thresholds")
    @classmethod
    def _rules(cls, text: str) -> str:
        return ", ".join(map(str, read_thresholds(text)))

    @field_validator("home_assistant_broker")
    @classmethod
    def _broker_address(cls, url: str) -> str:
        if url := url.strip():
            _broker(url)
        return url

    @field_validator("tile_url")
    @classmethod
    def _tile_template(cls, url: str) -> str:
        if url and not TILE_URL.fullmatch(url):
            raise InputError("write it like https://HOST/{z}/{x}/{y}.png")
        return url

    @field_validator("notify")
    @classmethod
    def _deliverable(cls, urls: list[str]) -> list[str]:
        return list(dict.fromkeys(filter(None, map(str.strip, urls))))

    @model_validator(mode="after")
    def _known_category(self) -> Self:
        _ = self.alert_above
        return self

    def shown(self) -> Values:
        """Without secrets. A notify URL may hold one anywhere, so only its service is shown."""
        secret: Values = {"notify": [f"{url.partition(':')[0]}://{HIDDEN}" for url in self.notify]}
        if broker := self.assistant_broker:
            login = f"{quote(broker.username, safe='')}:{HIDDEN}@" if broker.username else ""
            secret["home_assistant_broker"] = broker.url.replace("//", f"//{login}")
        if self._tiles_have_key:
            secret["tile_url"] = f"{urljoin(self.tile_url, '/')}{HIDDEN}"
        return self.model_dump() | secret

    def for_browser(self, is_admin: bool) -> Self:
        """Browsers fetch tiles themselves, so one that may not have their key gets no tiles."""
        withheld = self._tiles_have_key and not (is_admin or self.share_tile_key)
        return self.model_copy(update={"tile_url": "", "tile_credit": ""}) if withheld else self

    @property
    def _tiles_have_key(self) -> bool:
        return bool(TILE_KEY.search(self.tile_url.split("/", 3)[-1]))

    @property
    def assistant_broker(self) -> "Broker | None":
        return _broker(self.home_assistant_broker) if self.home_assistant_broker else None

    @property
    def aqi(self) -> Standard:
        return standard_named(self.standard)

    @property
    def alert_above(self) -> int:
        """The position of the worst category that raises no alert."""
        names = [category.name for category in self.aqi.categories]
        choices = {"": 2, "off": len(names)} | {name.casefold(): at for at, name in enumerate(names)}
        if self.aqi_alert.casefold() not in choices:
            raise InputError(
                f"aqi_alert must be off, empty or a category of {self.standard}: {', '.join(names)}"
            )
        return choices[self.aqi_alert.casefold()]


def _broker(url: str) -> "Broker":
    from airquilt_agent.protocol.connection import Broker  # Only those who name one wait for paho to load.

    return Broker.parse(url)


def checked(model: type[Model], values: Mapping[str, object]) -> Model:
    """Validate, with the first complaint as a plain sentence."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        name = ".".join(map(str, first["loc"]))
        if first["type"] == "extra_forbidden":
            raise InputError(
                f"there is no setting '{name}'; choose from {', '.join(model.model_fields)}"
            ) from None
        raise InputError(f"{name}{name and ': '}{first['msg'].removeprefix('Value error, ')}") from None


def load_settings(store: Store) -> Settings:
    return checked(Settings, stored_settings(store))


def stored_settings(store: Store) -> Values:
    values: Values = store.get("settings", {})
    if "timezone" in values:
        values["timezone"] = usable_zone(str(values["timezone"]))
    return values
