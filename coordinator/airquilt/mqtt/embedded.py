"""The embedded broker. Its access control leaks, so it listens on loopback and nowhere else."""

import asyncio
import logging
import threading

from amqtt.broker import Broker

from airquilt.processes import LOOPBACK


def run_embedded(stop: threading.Event, port: int) -> None:
    for name in ("amqtt", "transitions", "asyncio"):  # They log every lost connection as an error.
        logging.getLogger(name).setLevel(logging.CRITICAL)

    async def serve() -> None:
        broker = Broker(
            {
                "listeners": {"default": {"type": "tcp", "bind": f"{LOOPBACK}:{port}"}},
                "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}},
            }
        )
        await broker.start()
        await asyncio.to_thread(stop.wait)

    # Not `asyncio.run`: the broker keeps nothing worth a shutdown, which waits on every client.
    asyncio.new_event_loop().run_until_complete(serve())
