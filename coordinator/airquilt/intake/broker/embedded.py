"""The embedded broker. Its access control leaks, so it listens on loopback and nowhere else."""

import asyncio
import logging
import os
import threading
from contextlib import ExitStack, closing
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from amqtt.broker import Broker

from airquilt.core.processes import LOOPBACK
from airquilt.intake.devices.logins import Login, Verdict

if TYPE_CHECKING:
    from airquilt.intake.broker.device_intake import DeviceIntake

OUR_TOPICS = ("airquilt/", "homeassistant/sensor/airquilt_")


class _Broker(Broker):  # type: ignore[misc]
    """It commits a device's message before amqtt acknowledges it."""

    def __init__(self, folder: Path, port: int, resources: ExitStack) -> None:
        self._folder, self._resources = folder, resources
        super().__init__(
            {"listeners": {"default": {"type": "tcp", "bind": f"{LOOPBACK}:{port}"}}, "plugins": {}}
        )

    @cached_property
    def _intake(self) -> "DeviceIntake":
        """A network with no devices is spared the time and the memory of loading the store here."""
        from airquilt.intake.broker.device_intake import DeviceIntake

        return self._resources.enter_context(closing(DeviceIntake(self._folder)))

    async def _authenticate(self, session: Any, _listener: Any) -> bool:
        return not session.username or await self._intake.submit(_login(session)) == Verdict.TAKEN

    async def _initialize_client_session(self, *connection: Any) -> tuple[Any, Any]:
        handler, session = await super()._initialize_client_session(*connection)
        handler.handle_publish = partial(self._commit_first, handler, handler.handle_publish)
        return handler, session

    async def _commit_first(self, handler: Any, acknowledge_and_deliver: Any, packet: Any) -> None:
        if packet.topic_name and not packet.topic_name.startswith(OUR_TOPICS):
            verdict = self._intake.submit(_login(handler.session), packet.topic_name, bytes(packet.data))
            if packet.qos and not (await verdict).is_acknowledged:
                await handler.writer.close()
                return
        await acknowledge_and_deliver(packet)

    async def _publish_retained_messages_for_subscription(self, subscription: Any, session: Any) -> None:
        """amqtt greets each new client with what is retained for everyone's subscriptions."""
        if any(member is session for member, _ in self._subscriptions.get(subscription[0], ())):
            await super()._publish_retained_messages_for_subscription(subscription, session)


def _login(session: Any) -> Login:
    return Login(session.username or "", session.password or "", local=True)


def run_embedded(stop: threading.Event, folder: Path, port: int) -> None:
    for name in ("amqtt", "transitions", "asyncio"):  # They log every lost connection as an error.
        logging.getLogger(name).setLevel(logging.CRITICAL)

    async def serve() -> None:
        await _Broker(folder, port, resources).start()
        await asyncio.to_thread(stop.wait)

    with ExitStack() as resources:
        asyncio.new_event_loop().run_until_complete(serve())
    os._exit(0)  # Nothing is left to store, and a shutdown would wait for every client.
