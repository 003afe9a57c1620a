import hmac
import json
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from airquilt_agent.protocol import ranges
from airquilt_agent.protocol.columns import Column, pack, unpack
from airquilt_agent.protocol.connection import Broker
from airquilt_agent.protocol.errors import InputError
from airquilt_agent.protocol.messages import Command, decode
from airquilt_agent.protocol.signing import MAX_MESSAGE_BYTES, Refused, TooLarge, seal, unseal

KEY = bytes(range(32))
pairs = st.lists(st.tuples(st.integers(0, 40), st.integers(0, 40)), max_size=8)
decimals = st.builds(
    lambda whole, places: whole / 10**places, st.integers(-(10**9), 10**9), st.integers(0, 6)
)


def numbers(spans):
    return {n for first, stop in spans for n in range(first, stop)}


@given(pairs, pairs)
def test_ranges_behave_as_sets(a, b):
    one, other = ranges.union(a), ranges.union(b)
    for found, expected in (
        (ranges.union(a, b), numbers(a) | numbers(b)),
        (ranges.difference(one, other), numbers(a) - numbers(b)),
        (ranges.intersection(one, other), numbers(a) & numbers(b)),
    ):
        assert numbers(found) == expected
        assert ranges.size(found) == len(expected)
        assert found == ranges.union(found)
    for span in (*other, *((stop, stop + 2) for _, stop in one)):
        assert ranges.add(one, span) == (ranges.union(one, [span]), ranges.difference([span], one))


@given(st.lists(decimals | st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=30))
def test_columns_come_back_exactly(values):
    assert list(unpack(Column(**json.loads(json.dumps(vars(pack(values))))))) == values


def test_decimal_values_travel_as_small_steps():
    assert pack([21.4, 21.45, 21.3]) == Column(2, [2140, 5, -15])


@given(st.binary(max_size=200), st.data())
def test_any_change_to_a_message_is_refused(body, data):
    payload = seal(KEY, "a/b", body)
    assert unseal(KEY, "a/b", payload) == body
    changed = bytearray(payload)
    changed[data.draw(st.integers(0, len(payload) - 1))] ^= data.draw(st.integers(1, 255))
    for key, topic, sent in ((KEY, "a/b", changed), (KEY, "a/c", payload), (KEY[::-1], "a/b", payload)):
        with pytest.raises(Refused):
            unseal(key, topic, bytes(sent))


def test_the_envelope_is_as_documented_and_never_expands_without_limit():
    def by_hand(body):
        packed = zlib.compress(body)
        return b"\x01" + hmac.digest(KEY, b"\x01topic\0" + packed, "sha256")[:16] + packed

    assert unseal(KEY, "topic", by_hand(b"{}")) == b"{}"
    with pytest.raises(Refused, match="expands too far"):
        unseal(KEY, "topic", by_hand(bytes(50_000_000)))
    with pytest.raises(Refused, match="too large"):
        unseal(KEY, "topic", bytes(MAX_MESSAGE_BYTES + 1))
    with pytest.raises(TooLarge):
        seal(KEY, "topic", bytes(2_000_000))


def test_fields_of_a_later_release_are_ignored():
    assert decode(Command, '{"version": 3, "interval_s": 10, "colour": "red"}') == Command(3, 10)
    with pytest.raises(Refused):
        decode(Command, "[1]")


def test_a_brokers_login_is_read_but_never_shown():
    broker = Broker.parse("mqtts://me:p%40ss@Example.org")
    assert (broker.username, broker.password, broker.url) == ("me", "p@ss", "mqtts://example.org:8883")
    assert "p@ss" not in repr(broker)


@pytest.mark.parametrize(
    "url", ["", "localhost:1883", "http://host", "mqtt://", "mqtt://host:port", "mqtt://a..b"]
)
def test_a_wrong_broker_address_says_what_it_should_look_like(url):
    with pytest.raises(InputError, match="mqtt://HOST:1883"):
        Broker.parse(url)
