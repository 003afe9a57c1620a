"""What a listener of ours has acknowledged to a device is in the store, whichever processes are killed."""

import json
import os
import random
import ssl
import threading
from contextlib import ExitStack, suppress
from itertools import count

import psutil
import pytest
from paho.mqtt.client import Client, MQTTv5, MQTTv311
from paho.mqtt.enums import CallbackAPIVersion

from airquilt_agent.protocol.connection import Broker
from rig import free_port, wait_for

ROUNDS = int(os.environ.get("AIRQUILT_KILL_ROUNDS", "1"))
IN_FLIGHT = 20


class Device(ExitStack):
    """It publishes numbered readings as fast as they are acknowledged, and never sends one a second time."""

    def __init__(self, setup, qos, protocol, numbers):
        super().__init__()
        self.acknowledged, self._sent = [], {}
        self._setup, self._qos, self._numbers = setup, qos, numbers
        broker = Broker.parse(setup["broker"])
        client = Client(CallbackAPIVersion.VERSION2, protocol=protocol, reconnect_on_failure=False)
        client.username_pw_set(setup["username"], setup["password"])
        if broker.tls:
            client.tls_set_context(ssl.create_default_context(cadata=setup["ca"]))
        client.on_publish, client.on_disconnect = self._answered, lambda *_: self.gone.set()
        self.gone, self._client = threading.Event(), client
        client.connect(broker.host, broker.port)
        for _ in range(IN_FLIGHT):
            self._publish()
        client.loop_start()
        self.callback(self._end)

    def _publish(self):
        number = next(self._numbers)
        body = json.dumps({"time": 1_750_000_000 + number, "tally": number})
        self._sent[self._client.publish(self._setup["topic"], body, self._qos).mid] = number

    def _answered(self, _client, _data, mid, reason, _properties):
        assert not reason.is_failure
        self.acknowledged.append((self._setup["name"], self._sent.pop(mid)))
        self._publish()

    def _end(self):
        self._client.disconnect()
        self._client.loop_stop()
        del self._client


def listens_on(process, port):
    with suppress(psutil.Error):
        return any(link.laddr.port == port and link.status == "LISTEN" for link in process.net_connections())


@pytest.mark.parametrize("mode", ["embedded", "mosquitto", "plain"])
def test_no_acknowledged_message_is_lost(rig, program, mode):
    options = {
        "embedded": (),
        "mosquitto": ("--broker", "mosquitto"),
        "plain": ("--plain-mqtt", f"127.0.0.1:{free_port()}"),
    }[mode]
    if mode == "mosquitto":
        program("mosquitto")
    senders = {"a": (1, MQTTv311), "b": (2, MQTTv311), "c": (1, MQTTv311 if mode == "embedded" else MQTTv5)}
    for name in senders:
        rig.cli(
            "node", "add", name, "--kind", "json", "--lat", 50, "--lon", 20, "--since", "2025-01-01", "-y"
        )
    dice, numbers, acknowledged = random.Random(mode), count(), []
    for _ in range(ROUNDS):
        serve = rig.serve(*options)
        setups = {name: rig.rows("node", "file", name) for name in senders}
        port = Broker.parse(setups["a"]["broker"]).port
        for victims in "the listener", "all":
            family = psutil.Process(serve.popen.pid)
            (listener,) = wait_for(lambda f=family, p=port: [c for c in f.children() if listens_on(c, p)])
            with ExitStack() as stack:
                devices = [stack.enter_context(Device(setups[n], *senders[n], numbers)) for n in senders]
                least = dice.randrange(20, 200)
                wait_for(
                    lambda d=devices, n=least: all(len(each.acknowledged) > n for each in d), every=0.002
                )
                serve.kill() if victims == "all" else listener.kill()
                assert all(device.gone.wait(60) for device in devices)
            acknowledged += [each for device in devices for each in device.acknowledged]
    stored = [(row["station"], float(row["value"])) for row in rig.readings()]
    print(f"{mode}: {len(acknowledged)} acknowledged, {len(stored)} stored, {2 * ROUNDS} kills")
    assert {*acknowledged} <= {*stored}
    assert len(stored) == len({*stored})
