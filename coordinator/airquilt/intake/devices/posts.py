"""Decides on what devices post: who it is from, whether it is let in, and what to answer once it is committed."""

from collections.abc import Sequence
from http import HTTPStatus
from typing import NamedTuple

from airquilt.intake.devices import receiver
from airquilt.intake.devices.directory import Directory
from airquilt.intake.devices.kind import Message
from airquilt.intake.devices.kinds import kind_named
from airquilt.intake.devices.pace import RateLimit
from airquilt.intake.devices.receiver import MAX_BODY_BYTES, Delivery, Outcome, Receiver
from airquilt.store import Store
from airquilt.store.devices import Device
from airquilt.store.settings import load_settings

POSTS_PER_S, BURST = 10, 300


class Post(NamedTuple):
    address: str
    secret: str
    body: bytes
    event: str
    heard_ms: int


class Answer(NamedTuple):
    status: HTTPStatus
    values: int = 0
    error: str = ""


UNKNOWN = Answer(HTTPStatus.UNAUTHORIZED, error="no device has this address and password")
TOO_LARGE = Answer(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, error=receiver.TOO_LARGE)
TOO_MANY = Answer(HTTPStatus.TOO_MANY_REQUESTS, error=f"a device may post {POSTS_PER_S} times a second")


class Posts:
    def __init__(self, store: Store) -> None:
        self._store, self._receiver, self._directory = store, Receiver(store), Directory(store)
        self._limit = RateLimit(POSTS_PER_S, BURST)

    def handle(self, posts: Sequence[Post]) -> list[Answer]:
        """If it raises, nothing is stored. Call it now and then, even with none."""
        self._directory.refresh()
        zone, known = load_settings(self._store).timezone if posts else "", self._directory.by_address
        answers = [self._refusal(post) for post in posts]
        deliveries = {
            at: Delivery(known[post.address], Message(post.body, "", post.event, zone), post.heard_ms)
            for at, post in enumerate(posts)
            if not answers[at]
        }
        for at, outcome in zip(deliveries, self._receiver.receive([*deliveries.values()]), strict=True):
            answers[at] = outcome and _answer(deliveries[at].device, outcome)
        return [answer or UNKNOWN for answer in answers]

    def _refusal(self, post: Post) -> Answer | None:
        if not (device := self._receiver.authenticate(self._directory, post.address, post.secret)):
            return UNKNOWN
        if len(post.body) > MAX_BODY_BYTES:
            self._receiver.refuse(device, TOO_LARGE.error)
            return TOO_LARGE
        if not self._limit.allows(device.node):
            self._receiver.refuse(device, TOO_MANY.error)
            return TOO_MANY
        return None


def _answer(device: Device, outcome: Outcome) -> Answer:
    if not outcome.problem:
        return Answer(HTTPStatus.OK, outcome.values)
    # A network server turns off a webhook that keeps failing.
    status = HTTPStatus.ACCEPTED if kind_named(device.kind).sender_at else HTTPStatus.BAD_REQUEST
    return Answer(status, outcome.values, f"the message is kept, but {outcome.problem}")
