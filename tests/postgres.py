"""A private PostgreSQL server on loopback, with an empty schema for each test that asks."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path

import psycopg
import pytest

from rig import free_port, wait_for

PASSWORD = "hush-7f3a"


class Server(ExitStack):
    def __init__(self, *, durable=False):
        super().__init__()
        self._durability = () if durable else ("-F",)
        found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
        if not found:
            pytest.skip("needs PostgreSQL")
        self._programs, self._numbers, self.port = Path(found).resolve().parent, count(), free_port()
        self._user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
        self._folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="airquilt-postgres-")))
        if self._user:
            shutil.chown(self._folder, self._user)
        (self._folder / "password").write_text(PASSWORD)
        login = "-U", "airquilt", "-A", "scram-sha-256", "--pwfile=password"
        assert self._run("initdb", *login, "-E", "UTF8", "--no-sync").wait() == 0
        self.url = f"postgresql://airquilt:{PASSWORD}@127.0.0.1:{self.port}/postgres"
        self.start()
        self.callback(self.stop)

    def _run(self, program, *arguments):
        command = [self._programs / program, "-D", "data", *arguments]
        with (self._folder / "log").open("a") as log:
            return subprocess.Popen(command, cwd=self._folder, user=self._user, stdout=log, stderr=log)

    def start(self):
        def answers():
            assert self._process.poll() is None, (self._folder / "log").read_text()
            with suppress(psycopg.OperationalError):
                self.execute("SELECT 1")
                return True

        self._process = self._run(
            "postgres", "-h", "127.0.0.1", "-p", str(self.port), "-k", "", *self._durability
        )
        self.pid = self._process.pid
        wait_for(answers)

    def stop(self):
        """As a crash would."""
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait()

    def execute(self, query):
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(query)

    def empty(self):
        """The URL of a new schema, which is much quicker to make than a database."""
        name = f"test_{next(self._numbers)}"
        self.execute(f"CREATE SCHEMA {name}")
        return f"{self.url}?options=-csearch_path%3D{name}"
