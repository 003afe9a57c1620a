"""The embedded broker. Its access control leaks, so it listens on loopback and nowhere else."""

import asyncio
import logging
import threading
from typing import Any

from amqtt.broker import Broker

from airquilt.core.processes import LOOPBACK


class _Broker(Broker):  # type: ignore[misc]
    async def _publish_retained_messages_for_subscription(self, subscription: Any, session: Any) -> None:
        """amqtt greets each new client with what is retained for everyone's subscriptions."""
        if any(member is session for member, _ in self._subscriptions.get(subscription[0], ())):
            await super()._publish_retained_messages_for_subscription(subscription, session)


def run_embedded(stop: threading.Event, port: int) -> None:
    for name in ("amqtt", "transitions", "asyncio"):  # They log every lost connection as an error.
        logging.getLogger(name).setLevel(logging.CRITICAL)

    async def serve() -> None:
        broker = _Broker(
            {
                "listeners": {"default": {"type": "tcp", "bind": f"{LOOPBACK}:{port}"}},
                "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}},
            }
        )
        await broker.start()
        await asyncio.to_thread(stop.wait)

    # Not `asyncio.run`: the broker keeps nothing worth a shutdown, which waits on every client.
    asyncio.new_event_loop().run_until_complete(serve())
