"""What the real server does with a large body, of which it has seen only the headers."""

import json
import socket
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from airquilt.core.times import now_ms
from airquilt.store import tokens
from airquilt.store.settings import load_settings
from airquilt.web.context import MAX_UPLOAD_BYTES
from airquilt.web.server import MAX_ANONYMOUS_BYTES

LARGE = f"Content-Length: {MAX_UPLOAD_BYTES}"
EXPECT = "Expect: 100-continue"


def answer_to_headers(served, path, *headers):
    """The status and the error. No body is sent, and the server must hang up by itself."""
    with socket.create_connection(("127.0.0.1", urlsplit(served).port), timeout=30) as client:
        client.sendall("\r\n".join([f"POST {path} HTTP/1.1", "Host: localhost", *headers, "", ""]).encode())
        with client.makefile("rb") as answer:
            head, _, body = answer.read().partition(b"\r\n\r\n")
    return int(head.split()[1]), json.loads(body)["error"]


@pytest.mark.parametrize(
    "headers",
    [
        [LARGE],
        [LARGE, EXPECT],
        [f"Content-Length: {2 * MAX_UPLOAD_BYTES}", EXPECT],
        [LARGE, "Authorization: Bearer aq_wrong"],
    ],
)
def test_a_large_body_without_a_login_is_refused_unread(served, headers):
    for path in ("/api/v1/imports", "/login", "/healthz", "/nowhere"):
        status, error = answer_to_headers(served, path, *headers)
        assert status == 401
        assert "airquilt token" in error


def test_a_session_is_known_by_its_cookie_and_needs_its_csrf_token(served, store):
    cookie = f"Cookie: airquilt-{urlsplit(served).port}={tokens.issue(store, 'session', now_ms=now_ms())}"
    assert answer_to_headers(served, "/api/v1/imports", LARGE, cookie)[0] == 403


def test_a_body_past_the_limit_is_refused_unread(served, api):
    headers = f"Content-Length: {MAX_UPLOAD_BYTES + 1}", EXPECT, f"Authorization: Bearer {api.token}"
    refusal = answer_to_headers(served, "/api/v1/imports", *headers)
    assert refusal == (413, "that is more than 512 MB; use the command line")


@pytest.mark.parametrize("chunked", [False, True])
def test_a_large_body_with_a_token_is_taken(served, api, store, chunked):
    body = b" " * 2**20 + b'{"timezone": "Asia/Tokyo"}'
    headers = {"Authorization": f"Bearer {api.token}", "Content-Type": "application/json"}
    with closing(HTTPConnection(urlsplit(served).netloc)) as client:
        client.request("PATCH", "/api/v1/settings", [body] if chunked else body, headers)
        assert client.getresponse().status == 200
    assert load_settings(store).timezone == "Asia/Tokyo"


def test_a_chunked_body_without_a_login_is_taken_only_while_it_is_small(served, api):
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    with closing(HTTPConnection(urlsplit(served).netloc)) as client:
        client.request("POST", "/login", [f"token={api.token}".encode()], form)
        assert client.getresponse().status == 303
    with closing(HTTPConnection(urlsplit(served).netloc, timeout=20)) as client:
        client.putrequest("POST", "/login")
        client.putheader("Transfer-Encoding", "chunked")
        client.endheaders(b"fffffff\r\n" + b"x" * MAX_ANONYMOUS_BYTES)
        assert client.getresponse().status == 401
