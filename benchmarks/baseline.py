"""The peer of the delivery benchmarks: a careful script, with one JSON message and one WAL commit per reading.

Usage: baseline.py send|store DATABASE PORT COUNT
"""

import json
import socket
import sqlite3
import sys

from paho.mqtt.client import CallbackAPIVersion, Client

TOPIC, WINDOW = "baseline/readings", 20


def open_database(path: str) -> sqlite3.Connection:
    database = sqlite3.connect(path, isolation_level=None)
    database.execute("PRAGMA journal_mode = WAL")
    database.execute("PRAGMA synchronous = NORMAL")
    database.execute("CREATE TABLE IF NOT EXISTS outbox (id INTEGER PRIMARY KEY, message TEXT)")
    database.execute(
        "CREATE TABLE IF NOT EXISTS readings (node, time, a, b, c, d, e, f, PRIMARY KEY (time, node)) WITHOUT ROWID"
    )
    return database


def send(client: Client, database: sqlite3.Connection, count: int) -> None:
    """Delete each reading once the broker has acknowledged it."""
    flying: dict[int, int] = {}
    client.on_publish = lambda _c, _d, mid, *_: database.execute(
        "DELETE FROM outbox WHERE id = ?", (flying.pop(mid),)
    )
    for number in range(1, count + 1):
        (message,) = database.execute("SELECT message FROM outbox WHERE id = ?", (number,)).fetchone()
        flying[client.publish(TOPIC, message, qos=1).mid] = number
        while len(flying) >= (WINDOW if number < count else 1):
            client.loop()


def store(client: Client, database: sqlite3.Connection, count: int) -> None:
    stored = []

    def take(_client: object, _data: object, message: object) -> None:
        stored.append(
            database.execute(
                "INSERT OR IGNORE INTO readings VALUES (?,?,?,?,?,?,?,?)",
                [*json.loads(message.payload).values()],
            ).rowcount
        )

    client.on_message = take
    client.on_subscribe = lambda *_: print("ready", flush=True)
    client.subscribe(TOPIC, qos=1)
    while len(stored) < count:
        client.loop()


if __name__ == "__main__":
    role, path, port, count = sys.argv[1:]
    client = Client(CallbackAPIVersion.VERSION2)
    client.connect("127.0.0.1", int(port))
    client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    {"send": send, "store": store}[role](client, open_database(path), int(count))
    print("done", flush=True)
    sys.stdin.read()  # Stay, so that its CPU time and memory can be read.
