"""Where notices go: an Apprise URL, or an email address that is reached through the network's mail account."""

import logging
import re
from collections.abc import Iterable
from typing import Any

from airquilt.store import Store, users
from airquilt.store.settings import Settings, load_settings
from airquilt_agent.protocol.errors import InputError

MQTT = "mqtt"  # As a notice's target.
EMAIL = re.compile(r"[\w.+'-]+@[\w-]+(\.[\w-]+)+", re.ASCII)


def _apprise(url: str, to: str | None = None) -> Any:
    import apprise  # It loads over a hundred services, so only those who use it wait for that.
    from apprise.plugins.email import NotifyEmail

    logging.getLogger("apprise").setLevel(logging.CRITICAL)  # Its messages may quote a URL's secrets.
    sender = apprise.Apprise()
    sender.add(NotifyEmail.parse_url(url) | {"targets": [to], "cc": [], "bcc": []} if to else url)  # type: ignore[no-untyped-call]
    return sender


def is_deliverable(url: str) -> bool:
    return len(_apprise(url)) == 1


def check_urls(urls: Iterable[str]) -> None:
    for number, url in enumerate(urls, 1):
        if not is_deliverable(url):
            raise InputError(
                f"notify: URL {number} is not one that Apprise knows; write it like json://HOST/PATH"
            )


def mail_account(settings: Settings) -> str | None:
    return next((url for url in settings.notify if url.lower().startswith(("mailto:", "mailtos:"))), None)


def sender_for(store: Store, target: str) -> Any:
    """Return the Apprise sender of a target, or None if that destination has gone."""
    settings = load_settings(store)
    if target in settings.notify:
        return _apprise(target)
    destination = next((user.destination for user in users.listing(store) if user.target == target), "")
    if EMAIL.fullmatch(destination):
        return _apprise(account, to=destination) if (account := mail_account(settings)) else None
    return _apprise(destination) if destination else None


def way_to(store: Store, target: str) -> str:
    """Say "by mailto" or "to Ada", since a URL may hold a secret anywhere after its service."""
    name = next((user.name for user in users.listing(store) if user.target == target), None)
    return f"to {name}" if name else f"by {target.partition(':')[0]}"
