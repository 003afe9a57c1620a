"""Each person's alerts and digest, sent to a mail server of the test's own."""

import email
import email.policy
import socketserver
import threading

import pytest

from airquilt.core.alert_topics import topics_of
from airquilt.core.times import DAY_MS, HOUR_MS, now_ms, parse_time
from airquilt.services.alerts.digest import queue_due_digests, send_digest_now
from airquilt.services.alerts.notify import send_by_apprise
from airquilt.services.alerts.review import BrokerState, review
from airquilt.services.alerts.subscriptions import AlertChoice, choose_alerts
from airquilt.services.settings import change_settings
from airquilt.store import alerts, users
from airquilt.store.jobs import Busy


@pytest.fixture
def mail(store):
    """What has arrived, as (recipient, subject, text). The network's own mail goes to all@."""
    arrived = []

    class Smtp(socketserver.StreamRequestHandler):
        def handle(self):
            self.wfile.write(b"220 ready\r\n")
            recipients = []
            for line in self.rfile:
                if line.upper().startswith(b"RCPT"):
                    recipients.append(line.decode().partition("<")[2].partition("@")[0])
                elif line.upper().startswith(b"DATA"):
                    self.wfile.write(b"354 go on\r\n")
                    whole = b"".join(iter(self.rfile.readline, b".\r\n"))
                    letter = email.message_from_bytes(whole, policy=email.policy.default)
                    text = letter.get_body(("plain",)).get_content()
                    arrived.extend((to, letter["subject"], text) for to in recipients)
                self.wfile.write(b"250 ok\r\n")

    with socketserver.TCPServer(("127.0.0.1", 0), Smtp) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        account = f"mailto://127.0.0.1:{server.server_address[1]}?from=air@example.org&to=all@example.org"
        change_settings(store, {"notify": [f"{account}&cc=boss@example.org"], "timezone": "Europe/Warsaw"})
        yield arrived
        server.shutdown()


def subscribe(store, name, at_ms, **choice):
    users.add(store, name, "viewer", now_ms=at_ms)
    choose_alerts(
        store, name, AlertChoice(destination=f"{name}@example.org", **choice), any_url=False, now_ms=at_ms
    )


def test_an_alert_reaches_only_those_who_chose_its_topic_and_are_still_users(store, mail):
    for name, topic in {"ada": "coordinator", "bo": "air", "cy": "coordinator"}.items():
        subscribe(store, name, now_ms(), topics=[topic])
    review(store, BrokerState("nothing listens", 0), now_ms=now_ms())
    users.remove(store, users.get(store, "cy"))
    send_digest_now(store, "bo", now_ms=now_ms())
    send_by_apprise(store)
    told = "airquilt: broker alert opened"
    assert sorted(letter[:2] for letter in mail) == [
        ("ada", told),
        ("all", told),
        ("bo", "airquilt: the day's digest"),
        ("boss", told),
    ]
    assert "- Network: The broker is down" in next(text for to, _, text in mail if to == "bo")
    assert alerts.notice_targets(store).keys() == {"mqtt"}


def test_a_digest_comes_once_a_day_at_the_local_hour_as_the_clocks_change(store, mail):
    start_ms = parse_time("2026-03-27T12:00", "Europe/Warsaw")
    subscribe(store, "ada", start_ms, digest_hour=7)
    user, sent = users.get(store, "ada"), []
    for at_ms in range(start_ms, start_ms + 72 * HOUR_MS, HOUR_MS):
        queue_due_digests(store, now_ms=at_ms)
        alerts.drop_notices(store, due := alerts.notices(store, user.target, 9))
        sent += [notice.body["text"].splitlines()[0] for notice in due]
    days = ("Sat 28 Mar 2026 07:00 CET", "Sun 29 Mar 2026 07:00 CEST", "Mon 30 Mar 2026 07:00 CEST")
    assert sent == [f"The network on {day}." for day in days]


def test_nobody_can_flood_an_address_with_digests(store, mail):
    start_ms = parse_time("2026-06-01T00:30", "Europe/Warsaw")
    subscribe(store, "ada", start_ms)
    for _ in range(5):
        send_digest_now(store, "ada", now_ms=start_ms)
        send_by_apprise(store)
    with pytest.raises(Busy, match="try again tomorrow"):
        send_digest_now(store, "ada", now_ms=start_ms)
    for hour in range(1, 6):  # Each new choice makes the daily one due again.
        choice, at_ms = (
            AlertChoice(destination=f"{hour}@example.org", digest_hour=hour),
            start_ms + hour * HOUR_MS,
        )
        choose_alerts(store, "ada", choice, any_url=False, now_ms=at_ms - HOUR_MS)
        queue_due_digests(store, now_ms=at_ms)
        send_by_apprise(store)
    assert [to for to, *_ in mail] == ["ada"] * 5 + ["1"]
    assert "The user ada has asked" in mail[0][2]
    send_digest_now(store, "ada", now_ms=start_ms + DAY_MS)


def test_topics():
    assert topics_of("surge", "a") == {"air"}
    assert topics_of("threshold: noise above 70", "") == {"air"}
    assert topics_of("unconfirmed", "a") == {"air", "sensors"}
    assert [topics_of("storage", node) for node in ("a", "")] == [{"nodes"}, {"coordinator"}]
