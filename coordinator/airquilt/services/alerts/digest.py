"""One message a day, for each person who asks: the air, the alerts and the nodes since the day before."""

from collections import Counter
from datetime import datetime, time
from zoneinfo import ZoneInfo

from airquilt.core.times import DAY_MS, local, local_date, parse_time
from airquilt.formats.wording import count, listed, name_of
from airquilt.services.nodes.fleet import NodeRow, node_rows
from airquilt.services.typed_times import network_zone
from airquilt.store import Store, activity, alerts, clock, users
from airquilt.store.jobs import Busy
from airquilt.store.users import User
from airquilt_agent.protocol.errors import InputError

MOST_LISTED = 15
MOST_COUNTED = 10_000
MOST_IN_A_DAY = 5  # Nothing shows that an address is the user's own, so nobody can flood one.
SENT = "digests sent"


def queue_due_digests(store: Store, *, now_ms: int) -> None:
    """A digest that was missed while the coordinator was off is sent later that day, and never on the next."""
    zone = network_zone(store)
    for user in users.listing(store):
        if user.destination and user.digest_hour is not None:
            due = datetime.combine(local_date(now_ms, zone), time(user.digest_hour), ZoneInfo(zone))
            if user.digest_ms < 1000 * due.timestamp() <= now_ms and not clock.look(store).doubt:
                text = digest(store, now_ms=now_ms)
                with store.writing():
                    _queue(store, user, text, MOST_IN_A_DAY + 1, now_ms)  # Trials leave room for this one.
                    users.change(store, user, digest_ms=now_ms)


def send_digest_now(store: Store, name: str, *, now_ms: int) -> None:
    """Queue a digest at once, so that a person can see whether messages reach them."""
    if not (user := users.get(store, name)).destination:
        raise InputError("there is no address to send it to; save one first")
    if not _queue(store, user, digest(store, now_ms=now_ms), MOST_IN_A_DAY, now_ms):
        raise Busy(
            f"you have had {MOST_IN_A_DAY} digests within a day, which is the most; try again tomorrow"
        )


def _queue(store: Store, user: User, text: str, most: int, now_ms: int) -> bool:
    """It takes the place of any that is still waiting, unless the user has had the `most` for one day."""
    text += f"\nThe user {user.name} has asked for this digest to be sent here."
    with store.writing():
        sent = [(number, ms) for number, ms in store.get(SENT, []) if abs(now_ms - ms) < DAY_MS]
        if sum(number == user.id for number, _ in sent) >= most:
            return False
        store.put(SENT, [*sent, (user.id, now_ms)])
        waiting = alerts.notices(store, user.target, MOST_COUNTED)
        alerts.drop_notices(store, [notice for notice in waiting if notice.body["change"] == "digest"])
        alerts.queue_notices(store, [user.target], {"change": "digest", "text": text}, now_ms=now_ms)
    return True


def digest(store: Store, *, now_ms: int) -> str:
    zone, nodes = network_zone(store), node_rows(store, now_ms=now_ms, latest=False)
    since_ms, standing = now_ms - DAY_MS, alerts.open_alerts(store)
    closed = alerts.closed_alerts(store, since_ms=since_ms, limit=MOST_COUNTED)
    opened = sum(alert.opened_ms >= since_ms for alert in (*standing, *closed))
    states = [
        f"{number:,} {state}" for state, number in Counter(node["state"] for node in nodes).most_common()
    ]
    lines = [
        f"The network on {local(now_ms, zone)}.",
        _air(nodes, zone),
        f"Nodes: {listed(states) or 'none'}.",
        f"In the last day, {count(opened, 'alert')} opened and {len(closed):,} closed, "
        f"and people made {count(activity.count_since(store, since_ms), 'change')}.",
        f"Still open: {count(len(standing), 'alert')}." if standing else "Nothing needs attention.",
        *(f"- {alert.node or 'Network'}: {alert.message}" for alert in standing[:MOST_LISTED]),
        f"The page lists the other {len(standing) - MOST_LISTED:,}." * (len(standing) > MOST_LISTED),
    ]
    return "\n".join(filter(None, lines))


def _air(nodes: list[NodeRow], zone: str) -> str:
    outdoor = sorted(
        (n for n in nodes if n["aqi"] is not None and not n["indoor"]), key=lambda n: n["aqi"] or 0
    )
    if not outdoor:
        return "No outdoor site has an AQI."
    typical, worst = outdoor[len(outdoor) // 2], outdoor[-1]
    marks = ["unconfirmed"] * worst["aqi_unconfirmed"]
    marks += ["uncorrected"] * (worst["aqi_basis"] == "uncorrected")
    return (
        f"At {local(parse_time(worst['aqi_time'] or '', zone), zone)}, the median AQI was {typical['aqi']} "
        f"({typical['category']}). The highest was {worst['aqi']} ({', '.join([worst['category'] or '', *marks])}) "
        f"at {worst['name']}, from {name_of(worst['dominant'] or '')}."
    )
