"""Where a device must send, with which secret, and exactly what to type into it."""

import shlex
from typing import NotRequired, TypedDict
from urllib.parse import urlsplit

from airquilt.intake.broker.mosquitto import LOOPBACK_NAMES
from airquilt.intake.devices import credentials
from airquilt.intake.devices.kind import Kind, Step
from airquilt.intake.devices.kinds import NAMES, kind_named
from airquilt.services.devices.enrolling import get_device
from airquilt.services.devices.listeners import listeners
from airquilt.services.nodes.enrolment import broker_for_nodes
from airquilt.store import Store, devices
from airquilt.store.devices import OWN_BROKER, Device
from airquilt_agent.protocol.errors import InputError

DEFAULT_PAGE = "http://127.0.0.1:8750"
# Commands to copy, on the page too.
HELP = {
    "https": "airquilt serve --public-url https://HOST    # behind your HTTPS proxy",
    "http": "airquilt serve --plain-http HOST:PORT",
    "mqtt": "airquilt serve --plain-mqtt HOST:PORT",
}
UNTOLD_ID = {  # By how the device reaches us.
    "webhook": "A webhook carries every device of its application, and this node takes the first that no other "
    "node has. If there are several, give its {}.",
    "login": "Write its {} in place of SERIAL. This node takes it from the first message, unless you give it first.",
    "broker": "It chooses its own topic, so nothing is taken until you give its {}.",
}
OWN_TOPIC = Step(
    "Give it this broker, login and topic.",
    "Host: {host}\nPort: {port}\nUser: {username}\nPassword: {password}\nTopic: {topic}",
)


class SetupStep(TypedDict):
    text: str
    code: str


class Setup(TypedDict):
    """It holds the device's secret. `cautions` say why the device may not get through as things stand."""

    name: str
    kind: str
    device_id: NotRequired[str]
    url: NotRequired[str]
    broker: NotRequired[str]
    topic: NotRequired[str]
    ca: NotRequired[str]
    username: NotRequired[str]
    password: NotRequired[str]
    steps: list[SetupStep]
    cautions: list[SetupStep]


class KindRow(TypedDict):
    """`device_id` is what its maker calls an id that we cannot choose."""

    kind: str
    title: str
    device_id: str
    posts: bool
    publishes: bool


def kind_rows() -> list[KindRow]:
    """The kinds of device that can be enrolled."""
    return [
        {
            "kind": name,
            "title": k.title,
            "device_id": k.sender_is,
            "posts": bool(k.post_steps),
            "publishes": bool(k.topic),
        }
        for name, k in zip(NAMES, map(kind_named, NAMES), strict=True)
    ]


def setup(store: Store, name: str) -> Setup:
    device = get_device(store, name)
    if not device.key:
        raise InputError(f"{device.name} is revoked; give it a new secret with `airquilt node rekey`")
    kind = kind_named(device.kind)
    found: Setup = {"name": device.name, "kind": device.kind, "steps": [], "cautions": []}
    if kind.sender_is and device.sender:
        found["device_id"] = device.sender
    if device.broker != OWN_BROKER:
        url = next(broker.url for broker in devices.brokers(store) if broker.id == device.broker)
        _publishing_there(found, device, kind, url)
        return found
    if kind.post_steps:
        _posting(store, found, device, kind)
    if kind.publish_steps:
        _publishing(store, found, device, kind)
    if kind.sender_is and not device.sender:
        why = UNTOLD_ID["webhook" if kind.sender_at else "login" if "password" in found else "broker"]
        _caution(
            found,
            why.format(kind.sender_is),
            f"airquilt device set {shlex.quote(device.name)} --device-id ID",
        )
    return found


def _posting(store: Store, found: Setup, device: Device, kind: Kind) -> None:
    page, plain = store.get("page", DEFAULT_PAGE), listeners(store)["http"]
    secure = page.startswith("https:")
    found["url"] = (page if not plain or (secure and kind.tls) else plain) + credentials.post_path(device)
    if kind.secret == "password":
        found["username"], found["password"] = device.address, credentials.password(device)
    _add_steps(found, kind.post_steps, device, found["url"])
    if secure and not plain and not kind.tls:
        _caution(
            found,
            "Its firmware may fail at HTTPS. If nothing arrives, also listen without TLS.",
            HELP["http"],
        )
    _mind_loopback(found, found["url"], HELP["https" if kind.tls and not kind.publish_steps else "http"])


def _publishing(store: Store, found: Setup, device: Device, kind: Kind) -> None:
    main, own, plain = broker_for_nodes(store), listeners(store)["own"], listeners(store)["mqtt"]
    usual = own or main["url"]
    url = usual if not plain or (usual.startswith("mqtts:") and kind.tls) else plain
    if url not in (own, plain) or not credentials.topic(device):
        _publishing_there(found, device, kind, url)
        return
    found["broker"], found["topic"] = url, _shown_topic(device)
    if kind.secret == "password":
        found["username"], found["password"] = device.address, credentials.password(device)
    _add_steps(found, (OWN_TOPIC,) if device.topic else kind.publish_steps, device, url)
    if url.startswith("mqtts:") and (ca := main["ca"]):
        found["ca"] = ca
        found["steps"].append(
            {"text": "Save this certificate authority as ca.pem, and have it trust that.", "code": ca.strip()}
        )
    if url.startswith("mqtts:") and not kind.tls:
        _caution(
            found,
            "This broker takes only TLS, which most such devices lack. Also listen without it.",
            HELP["mqtt"],
        )
    elif not kind.post_steps:
        _mind_loopback(found, url, HELP["mqtt"])


def _publishing_there(found: Setup, device: Device, kind: Kind, url: str) -> None:
    """On a broker of the operator's, whose logins are not ours to give."""
    found["broker"], found["topic"] = url, _shown_topic(device)
    if device.sender or device.topic:
        text = f"If it publishes on {url} already, there is nothing to type."
        found["steps"].append({"text": text, "code": credentials.topic(device)})
    else:
        _add_steps(found, kind.publish_steps, device, url, username="USER", password="PASSWORD")
        _caution(found, "In place of USER and PASSWORD, give it a login of your broker's.")


def _shown_topic(device: Device) -> str:
    """Of ESPHome's many, the prefix."""
    return credentials.topic(device).removesuffix("/sensor/+/state")


def _add_steps(found: Setup, steps: tuple[Step, ...], device: Device, url: str, **login: str) -> None:
    parts, awaits_id = urlsplit(url), kind_named(device.kind).sender_is and not device.sender
    login = {"username": device.address, "password": credentials.password(device)} | login
    known = login | {
        "url": url,
        "login_url": url.replace("//", "//{username}:{password}@".format(**login)),
        "https": "ticked" if parts.scheme == "https" else "not ticked",
        "cafile": " --cafile ca.pem" * (parts.scheme == "mqtts"),
        "host": parts.hostname,
        "port": parts.port or (443 if parts.scheme == "https" else 80),
        "path": parts.path,
        "sender": "SERIAL" if awaits_id else credentials.sender(device),
        "topic": credentials.topic(device),
    }
    found["steps"] += [{"text": step.text, "code": step.code.format_map(known)} for step in steps]


def _mind_loopback(found: Setup, url: str, remedy: str) -> None:
    if urlsplit(url).hostname in LOOPBACK_NAMES:
        text = (
            "Only this machine can reach that address. Restart the coordinator with the one that the device "
            "can reach, and these steps will name it."
        )
        _caution(found, text, remedy)


def _caution(found: Setup, text: str, code: str = "") -> None:
    found["cautions"].append({"text": text, "code": code})
