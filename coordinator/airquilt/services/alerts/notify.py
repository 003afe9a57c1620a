"""Sends queued notices, on MQTT and through Apprise, until each has been taken."""

import json
import logging
import textwrap
from collections.abc import Callable
from itertools import accumulate
from typing import Any

from airquilt.core.times import HOUR_MS, now_ms
from airquilt.services.alerts.conditions import with_clues
from airquilt.services.alerts.destinations import MQTT, sender_for, way_to
from airquilt.store import Store, alerts
from airquilt.store.alerts import Notice
from airquilt_agent.protocol import topics

log = logging.getLogger(__name__)

PER_MESSAGE = 20  # Alerts that are due together share one mail or chat message.
FIRST_RETRY_MS, LAST_RETRY_MS = 2000, HOUR_MS
# In characters. A service may count the title, and add marks of its own.
TITLE_ROOM, USUAL_LIMIT, SHORTEST_LIMIT = 100, 2000, 140
REFUSED_ATTEMPTS = 10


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
        if (sender := sender_for(store, target)) is None:
            alerts.drop_notices(store, due)
        elif due and _is_due(first := due[0]):
            sent = _send(sender, due)
            # If the service takes the next, and still not this one, it never will.
            if not sent and first.attempts >= REFUSED_ATTEMPTS and (sent := _send(sender, due[1:])):
                if not _send(sender, [first]):
                    log.error(
                        "this alert is refused when sent %s: %s", way_to(store, target), _line(first.body)
                    )
                sent.append(first)
            if sent:
                alerts.drop_notices(store, sent)
            else:
                log.warning("could not send an alert %s; it will be tried again", way_to(store, target))
                wait_ms = min(FIRST_RETRY_MS << min(first.attempts, 20), LAST_RETRY_MS)
                alerts.postpone(store, first, until_ms=now_ms() + wait_ms)


def _is_due(notice: Notice) -> bool:
    """A notice that is due later than any retry would be was postponed by a wrong clock."""
    return not notice.attempts or not 0 < notice.due_ms - now_ms() <= LAST_RETRY_MS


def _send(sender: Any, due: list[Notice]) -> list[Notice]:
    """Send as many as fit in one message, or the first in several. Returns those that were taken.

    A service's limit may be lower than Apprise knows, so each failure makes the next message shorter.
    """
    if not due:
        return []
    lines = [_line(notice.body) for notice in due]
    limit = min(service.body_maxlen for service in sender)
    if due[0].attempts:
        limit = min(limit, USUAL_LIMIT >> due[0].attempts - 1)
    limit = max(limit - TITLE_ROOM, SHORTEST_LIMIT)
    count = max(1, sum(size <= limit + 1 for size in accumulate(len(line) + 1 for line in lines)))
    title = _title([notice.body for notice in due[:count]])
    text = "\n".join(lines[:count])
    for body in [text] if len(text) <= limit else textwrap.wrap(text, limit, replace_whitespace=False):
        if not sender.notify(title=f"airquilt: {title}", body=body, body_format="text"):
            return []
    return due[:count]


def _title(told: list[alerts.Told]) -> str:
    """It holds none of the users' text, since it may become a mail header."""
    if any(notice["change"] == "digest" for notice in told):
        return "the day's digest"
    return "{cause} alert {change}".format_map(told[0]) if len(told) == 1 else f"{len(told)} alerts changed"


def _line(notice: alerts.Told) -> str:
    if notice["change"] == "digest":
        return notice["text"]
    return f"{'Closed: ' * (notice['change'] == 'closed')}{notice['node'] or 'Network'}: {with_clues(notice)}"
