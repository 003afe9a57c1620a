"""No alert is too long to be sent, and none holds up the rest."""

import http.server
import json
import threading

import apprise
import pytest

from airquilt.core.times import DAY_MS, now_ms
from airquilt.services.alerts import notify
from airquilt.services.settings import change_settings
from airquilt.store import alerts


@pytest.fixture
def chat(store, monkeypatch):
    """Refuses a message that is over its `limit`, or has the word "cursed"."""

    class Hook(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            sent = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            taken = len(sent["title"] + sent["message"]) <= server.limit and "cursed" not in sent["message"]
            (server.taken if taken else server.refused).append(sent["message"])
            self.send_response(200 if taken else 400)
            self.end_headers()

        def log_message(self, *_):
            pass

    monkeypatch.setattr(notify, "FIRST_RETRY_MS", 0)
    with http.server.HTTPServer(("127.0.0.1", 0), Hook) as server:
        server.taken, server.refused, server.limit = [], [], 2000
        server.url = f"json://127.0.0.1:{server.server_port}/"
        change_settings(store, {"notify": [server.url]})
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        yield server
        server.shutdown()


def tell(store, chat, messages, due_ms=0):
    with store.writing():
        for message in messages:
            body = {"change": "opened", "cause": "board", "node": "a", "evidence": {}, "message": message}
            alerts.queue_notices(store, [chat.url], body, now_ms=due_ms)
    for _ in range(60):
        notify.send_by_apprise(store)
    assert alerts.notice_targets(store) == {}
    return " ".join(chat.taken).split()


@pytest.mark.parametrize(("limit", "known"), [(2000, True), (2000, False), (500, False)])
def test_every_word_arrives_in_order_under_a_size_limit(store, chat, monkeypatch, limit, known):
    chat.limit = limit
    if known:
        monkeypatch.setattr(type(apprise.Apprise.instantiate(chat.url)), "body_maxlen", limit)
    messages = [f"alert{number} " * (400 if number == 12 else 20) for number in range(21)]
    assert tell(store, chat, messages) == " ".join(f"a: {message}" for message in messages).split()
    assert bool(chat.refused) != known


def test_an_alert_that_a_service_never_takes_holds_up_no_other(store, chat):
    assert tell(store, chat, ["cursed", "second", "third"]) == ["a:", "second", "a:", "third"]


def test_an_alert_that_a_wrong_clock_queued_is_not_held_back(store, chat):
    assert tell(store, chat, ["early"], due_ms=now_ms() + DAY_MS) == ["a:", "early"]
