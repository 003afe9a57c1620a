"""The MQTT server for devices. It acknowledges a message only once that is committed, and passes nothing on.

A broker acknowledges first and delivers later, so a kill in between would lose the message.
"""

import asyncio
import os
import ssl
import threading
from asyncio import sslproto
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path

from airquilt.intake.broker import packets
from airquilt.intake.broker.device_intake import DeviceIntake
from airquilt.intake.broker.mosquitto import allow_many_connections
from airquilt.intake.broker.packets import Malformed, Reason
from airquilt.intake.devices.logins import Login, Verdict
from airquilt.intake.devices.receiver import MAX_BODY_BYTES

CONNECT_PATIENCE_S = 20
MAX_KEEPALIVE_S = 7200  # For a client that states none.
MAX_HEADER_BYTES = 2**14  # Of a connection's first packet, and of a message's topic and properties.
MAX_UNANSWERED = 50  # A connection's messages share commits, up to so many. Then it is not read for a while.
BACKLOG = 1024  # After a restart, all devices come back together.
REASONS = {
    Verdict.TAKEN: Reason.SUCCESS,
    Verdict.UNAVAILABLE: Reason.UNAVAILABLE,
    Verdict.OVER_LIMIT: Reason.UNAVAILABLE,
}


class _TooLarge(Malformed):
    pass


def run_listener(stop: threading.Event, folder: Path, host: str, port: int, keys: Path | None = None) -> None:
    """With the folder of Mosquitto's `keys`, it speaks TLS, and takes no client that lacks a login."""
    tls = None
    if keys:
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        tls.load_cert_chain(keys / "server.pem", keys / "server.key")
        sslproto.SSLProtocol.max_size = MAX_HEADER_BYTES  # Or each connection would hold 256 KB.
    allow_many_connections()

    async def serve() -> None:
        converse = partial(_converse, intake, anonymous=not tls)
        await asyncio.start_server(converse, host, port, ssl=tls, backlog=BACKLOG)
        await asyncio.to_thread(stop.wait)

    with closing(DeviceIntake(folder)) as intake:
        asyncio.new_event_loop().run_until_complete(serve())
    os._exit(0)  # Nothing is left to store, and a shutdown would wait for every client.


async def _converse(
    intake: DeviceIntake, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, *, anonymous: bool
) -> None:
    with ExitStack() as stack, suppress(Malformed, EOFError, OSError):
        stack.callback(writer.transport.abort)  # Closing would wait for ever for a client that never reads.
        async with asyncio.timeout(CONNECT_PATIENCE_S):
            connect = packets.read_connect(*await _next_packet(reader, MAX_HEADER_BYTES))
            login = Login(connect.username, connect.password)
            verdict = await intake.submit(login) if login.address or anonymous else Verdict.UNKNOWN
        writer.write(packets.connack(connect, _reason(verdict)))
        if verdict == Verdict.TAKEN:
            try:
                await _take_messages(intake, reader, writer, connect, login)
            except _TooLarge:
                intake.submit(login, body=bytes(MAX_BODY_BYTES + 1))  # So that the refusal is counted.


async def _take_messages(
    intake: DeviceIntake,
    reader: asyncio.StreamReader,
    writer: asyncio.StreamWriter,
    connect: packets.Connect,
    login: Login,
) -> None:
    """It reads on after the client has left, since one at QoS 0 waits for no answer."""
    room = asyncio.Semaphore(MAX_UNANSWERED)

    def send(packet: bytes) -> None:
        if not writer.is_closing():
            writer.write(packet)

    def answer(publish: packets.Publish, decided: asyncio.Future[Verdict]) -> None:
        room.release()
        verdict = decided.result()
        reads_as_success = publish.qos and connect.version != packets.MQTT_5
        if verdict.is_acknowledged or (verdict == Verdict.FORBIDDEN and not reads_as_success):
            send(packets.acknowledgement(publish, _reason(verdict), connect.version))
        else:
            writer.transport.abort()

    while True:
        async with asyncio.timeout(1.5 * (connect.keepalive_s or MAX_KEEPALIVE_S)):
            if not writer.is_closing():
                await writer.drain()
            header, body = await _next_packet(reader, MAX_HEADER_BYTES + MAX_BODY_BYTES)
        if header >> 4 == packets.Type.PUBLISH:
            publish = packets.read_publish(header, body, connect.version)
            intake.submit(login, publish.topic, publish.body).add_done_callback(partial(answer, publish))
            await room.acquire()
        elif reply := packets.reply(header, body, connect.version):
            send(reply)
        else:
            return


def _reason(verdict: Verdict) -> Reason:
    return REASONS.get(verdict, Reason.NOT_AUTHORIZED)


async def _next_packet(reader: asyncio.StreamReader, max_bytes: int) -> tuple[int, bytes]:
    """Return its first byte and its body."""
    start = await reader.readexactly(2)
    while (size := packets.length(start[1:])) is None:
        start += await reader.readexactly(1)
    if size > max_bytes:
        raise _TooLarge
    return start[0], await reader.readexactly(size)
