"""Real coordinators, brokers and agents for tests, on loopback. Whatever a Rig starts, it stops."""

import csv
import io
import itertools
import json
import os
import pty
import re
import signal
import socket
import subprocess
import sys
import time
import tty
import urllib.error
import urllib.request
from contextlib import ExitStack, suppress
from pathlib import Path

from click.testing import CliRunner

from airquilt.cli.main import airquilt
from airquilt.services.nodes.enrolment import DEFAULT_BROKER
from airquilt_agent.protocol.connection import Broker, Connection

PROGRAMS = Path(sys.executable).parent
FIRST_PORT = 12_000 + 1000 * (int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:]) % 20)
PORTS = itertools.cycle(range(FIRST_PORT, FIRST_PORT + 1000, 2))  # The one after Mosquitto's is for devices.
NO_PROXY = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def free_port():
    """Below the range of outgoing connections, one of which could take it while its server restarts."""
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", port := next(PORTS))):
            return port


def wait_for(check, seconds=60, every=0.1):
    """Return the first true thing that `check` gives."""
    deadline = time.monotonic() + seconds
    while not (found := check()):
        assert time.monotonic() < deadline, f"still {found!r} after {seconds} s"
        time.sleep(every)
    return found


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def cli(*arguments, fails=False):
    """Run an `airquilt` command in this process. Return its output, or its message if it `fails`."""
    result = CliRunner().invoke(airquilt, list(map(str, arguments)), catch_exceptions=False)
    assert bool(result.exit_code) == fails, result.output
    return result.stderr if fails else result.stdout


def csv_rows(text):
    return list(csv.DictReader(io.StringIO(text)))


class Process:
    """A program in a process group of its own, with its output in a file."""

    def __init__(self, command, log, env=None):
        self.command, self.log, self.env = list(map(str, command)), log, env
        self.start()

    def start(self):
        self._skip = self.log.stat().st_size if self.log.exists() else 0
        with self.log.open("a") as output:
            self.popen = subprocess.Popen(
                self.command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=os.environ | (self.env or {}),
                start_new_session=True,
            )

    def output(self):
        """Since the last start."""
        return self.log.read_bytes()[self._skip :].decode()

    def await_output(self, pattern, seconds=90):
        wait_for(lambda: re.search(pattern, self.output()) or self.popen.poll() is not None, seconds)
        found = re.search(pattern, self.output())
        assert found, self.output()
        return found

    def group_is_alive(self):
        listing = subprocess.run(
            ["ps", "-A", "-o", "pgid=,stat="], capture_output=True, text=True, check=True
        )
        rows = map(str.split, listing.stdout.splitlines())
        return any(int(group) == self.popen.pid and not state.startswith("Z") for group, state in rows)

    def stop(self, how=signal.SIGTERM):
        self.popen.send_signal(how)
        return self.popen.wait(30)

    def kill(self):
        """The whole group, as a power cut would."""
        if self.group_is_alive():
            os.killpg(self.popen.pid, signal.SIGKILL)
        self.popen.wait()
        wait_for(lambda: not self.group_is_alive())


class Board:
    """A pseudo-terminal that the test writes lines to, under a name that outlasts unplugging."""

    def __init__(self, path):
        self.path, self._ends = path, ()
        self.plug()

    def plug(self):
        self._ends = self.master, slave = pty.openpty()
        tty.setraw(slave)
        os.set_blocking(self.master, False)
        self.path.symlink_to(os.ttyname(slave))

    def unplug(self):
        self.path.unlink(missing_ok=True)
        for end in self._ends:
            os.close(end)
        self._ends = ()

    def send(self, **values):
        os.write(self.master, json.dumps(values).encode() + b"\n")


class Rig(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.data = folder, folder / "data"
        self.port, self.mqtt_port = free_port(), free_port()
        self._token = None
        self.processes = []

    def run(self, program, *arguments, env=None):
        path = PROGRAMS / program if (PROGRAMS / program).exists() else program
        process = Process(
            [path, *arguments], self.folder / f"{len(self.processes)}-{Path(program).name}.log", env
        )
        self.processes.append(process)
        self.callback(process.kill)
        return process

    def cli(self, *arguments, fails=False):
        return cli(*arguments, "--data", self.data, fails=fails)

    def rows(self, *arguments):
        return json.loads(self.cli(*arguments, "--format", "json"))

    def readings(self, *arguments):
        return csv_rows(self.cli("export", "readings", "--as-is", *arguments))

    def node(self, name):
        return next(row for row in self.rows("node", "list") if row["name"] == name)

    def mosquitto(self, program, *settings):
        """A broker as the operator might have it already. Return its process; its URL is `broker_url`."""
        config = self.folder / "mosquitto.conf"
        config.write_text(
            "\n".join([f"listener {self.mqtt_port} 127.0.0.1", "allow_anonymous true", *settings, ""])
        )
        process = self.run(program, "-c", config)
        wait_for(lambda: listens(self.mqtt_port))
        return process

    @property
    def broker_url(self):
        return f"mqtt://127.0.0.1:{self.mqtt_port}"

    def serve(self, *arguments):
        """Start the coordinator; its login link is `link`."""
        ports = "--port", self.port, "--mqtt-port", self.mqtt_port
        process = self.run("airquilt", "serve", "--data", self.data, *ports, *arguments)
        self.link = process.await_output(r"http\S+token=\S+")[0]
        return process

    def enrol(self, name, *arguments, lat=50.06, lon=19.94):
        """Return the path of the node's file."""
        path = self.folder / f"node-{len(list(self.folder.glob('node-*.toml')))}.toml"
        text = self.cli("node", "add", name, "--lat", lat, "--lon", lon, *arguments)
        path.write_text(text.replace(DEFAULT_BROKER["url"], self.broker_url))  # That port is not ours.
        return path

    def board(self, name="board"):
        board = Board(self.folder / name)
        self.callback(board.unplug)
        return board

    def agent(self, config, *boards, state=None, interval=0, env=None):
        """Start an agent, on json boards unless one is given as DRIVER:PORT. It has `state` and `status()`."""
        state = state or config.with_suffix("")
        options = [x for b in boards for x in ("--board", b if isinstance(b, str) else f"json:{b.path}")]
        arguments = "--config", config, "--state", state, "--interval", interval, *options
        process = self.run("airquilt-agent", "run", *arguments, env=env)
        process.state, process.status = state, lambda: agent_status(state)
        await_agent(process)
        return process

    def api(self, path, method="GET", body=None):
        self._token = self._token or self.cli("token").strip()
        request = urllib.request.Request(
            f"http://127.0.0.1:{self.port}{path}",
            json.dumps(body).encode() if body is not None else None,
            {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"},
            method=method,
        )
        try:
            response = NO_PROXY.open(request, timeout=60)
        except urllib.error.HTTPError as error:
            response = error
        with response:
            text = response.read().decode()
            return json.loads(text) if "json" in response.headers.get("Content-Type", "") and text else text

    def subscribe(self, topic, broker=None):
        """Return a connection whose `heard` list fills with (topic, payload)."""
        heard = []
        broker = broker or Broker.parse(self.broker_url)
        link = Connection(broker, f"test-{os.urandom(4).hex()}", topic, on_message=lambda *m: heard.append(m))
        link.heard = heard
        self.enter_context(link)
        wait_for(lambda: link.ready)
        return link


def await_agent(process):
    """Until it runs and has opened its ports, since opening one discards what was written before."""
    process.await_output("is running")
    wait_for(lambda: all(board["state"] != "opening" for board in process.status()["boards"]))


def agent_status(state):
    from airquilt_agent.status import live_status, stored_status

    return live_status(state) or stored_status(state)
