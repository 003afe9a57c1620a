"""A private PostgreSQL server on loopback, with a new database for each test that asks."""

import os
import shutil
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path

import psycopg
import pytest

from rig import free_port

PASSWORD = "hush-7f3a"


class Server(ExitStack):
    def __init__(self):
        super().__init__()
        found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
        if not found:
            pytest.skip("needs PostgreSQL")
        self._programs, self._numbers, self.port = Path(found).resolve().parent, count(), free_port()
        self._user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
        self._folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="airquilt-postgres-")))
        if self._user:
            shutil.chown(self._folder, self._user)
        (self._folder / "password").write_text(PASSWORD)
        self._run("initdb", "-U", "airquilt", "-A", "scram-sha-256", "--pwfile=password", "-E", "UTF8", "-N")
        self.start()
        self.callback(self.stop)

    def _run(self, program, *arguments):
        command = [self._programs / program, "-D", "data", *arguments]
        subprocess.run(command, cwd=self._folder, user=self._user, check=True, stdout=subprocess.DEVNULL)

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k '' -c fsync=off"
        self._run("pg_ctl", "start", "-l", "log", "-o", options)

    def stop(self):
        """As a crash would."""
        self._run("pg_ctl", "stop", "-m", "immediate")

    def url(self, name):
        return f"postgresql://airquilt:{PASSWORD}@127.0.0.1:{self.port}/{name}"

    def execute(self, query):
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(query)

    @contextmanager
    def database(self):
        name = f"test_{next(self._numbers)}"
        self.execute(f"CREATE DATABASE {name}")
        yield self.url(name)
        self.execute(f"DROP DATABASE {name} WITH (FORCE)")
