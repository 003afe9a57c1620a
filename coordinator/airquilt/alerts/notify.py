"""Sends queued notices, on MQTT and through Apprise, until each has been taken."""

import json
import logging
from collections.abc import Callable, Iterable
from typing import Any

from airquilt.alerts.review import MQTT
from airquilt.settings import load_settings
from airquilt.store import Store, alerts
from airquilt.times import HOUR_MS, now_ms
from airquilt_agent.protocol import topics
from airquilt_agent.protocol.errors import InputError

log = logging.getLogger(__name__)

PER_MESSAGE = 20  # Alerts that are due together share one mail or chat message.
FIRST_RETRY_MS, LAST_RETRY_MS = 2000, HOUR_MS


def _apprise(url: str) -> Any:
    import apprise  # It loads over a hundred services, so only those who use it wait for that.

    logging.getLogger("apprise").setLevel(logging.CRITICAL)  # Its messages may quote a URL's secrets.
    sender = apprise.Apprise()
    sender.add(url)
    return sender


def check_urls(urls: Iterable[str]) -> None:
    for number, url in enumerate(urls, 1):
        if len(_apprise(url)) != 1:
            raise InputError(
                f"notify: URL {number} is not one that Apprise knows; write it like json://HOST/PATH"
            )


def send_on_mqtt(store: Store, deliver: Callable[[str, bytes], bool]) -> None:
    """`deliver` returns whether the broker took the message."""
    for notice in alerts.notices(store, MQTT, 500):
        if not deliver(topics.ALERTS, json.dumps(notice.body, ensure_ascii=False).encode()):
            return
        alerts.drop_notices(store, [notice])


def send_by_apprise(store: Store) -> None:
    """Each target gets its notices in order, and one that fails holds up no other."""
    for target in alerts.notice_targets(store).keys() - {MQTT}:
        due = alerts.notices(store, target, PER_MESSAGE)
        if target not in load_settings(store).notify:
            alerts.drop_notices(store, due)
        elif due[0].due_ms <= now_ms():
            title, body = _compose([notice.body for notice in due])
            if _apprise(target).notify(title=title, body=body, body_format="text"):
                alerts.drop_notices(store, due)
            else:
                log.warning("could not send an alert by %s; it will be tried again", target.partition(":")[0])
                wait_ms = min(FIRST_RETRY_MS << min(due[0].attempts, 20), LAST_RETRY_MS)
                alerts.postpone(store, due[0], until_ms=now_ms() + wait_ms)


def _compose(notices: list[dict[str, Any]]) -> tuple[str, str]:
    """The title holds none of the users' text, since it may become a mail header."""
    lines = [
        f"{'Closed: ' * (notice['change'] == 'closed')}{notice['node'] or 'Network'}: {notice['message']}"
        for notice in notices
    ]
    first = notices[0]
    title = (
        f"{first['cause']} alert {first['change']}" if len(notices) == 1 else f"{len(notices)} alerts changed"
    )
    return f"airquilt: {title}", "\n".join(lines)
