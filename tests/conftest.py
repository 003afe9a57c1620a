import os
import shutil
import signal
import socket
from pathlib import Path

# Tests run side by side on few cores, where BLAS threads only get in each other's way.
os.environ.setdefault("OMP_NUM_THREADS", "1")

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

# A shell's background job ignores Ctrl-C, and the programs that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

NO_REFERENCE_DATA = "needs the reference data in ../shared"
ON_BOTH_DATABASES = {
    "test_alerts",
    "test_delivery",
    "test_import_revisions",
    "test_import_undo",
    "test_listing",
    "test_local_air",
    "test_publishing",
    "test_store",
    "test_workers",
}


@pytest.fixture(scope="session", autouse=True)
def nothing_real(tmp_path_factory):
    """Without a stand-in, feeds and tiles meet a port of our own that refuses them. There are no I2C chips."""
    with socket.socket() as closed, pytest.MonkeyPatch.context() as patch:
        closed.bind(("127.0.0.1", 0))
        patch.setenv("AIRQUILT_FEEDS_URL", f"http://127.0.0.1:{closed.getsockname()[1]}")
        patch.setenv(
            "AIRQUILT_TILES_URL", f"http://127.0.0.1:{closed.getsockname()[1]}/{{z}}/{{x}}/{{y}}.png"
        )
        patch.setenv("AIRQUILT_SYSFS", str(tmp_path_factory.mktemp("sys")))
        yield


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs everything but the reference data, so any other skip there hides a test that should have run."""
    report = yield
    if report.skipped and os.environ.get("CI") and not report.longrepr[-1].endswith(NO_REFERENCE_DATA):
        report.outcome = "failed"
        report.longrepr = f"skipped in CI: {report.longrepr[-1]}"
    return report


@pytest.fixture(scope="session")
def shared():
    """Reference data that may not be redistributed, in a folder beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip(NO_REFERENCE_DATA)
    return folder


@pytest.fixture(scope="session")
def program():
    """Look a program up, or skip the test."""

    def find(name):
        found = shutil.which(name) or shutil.which(name, path="/usr/sbin:/usr/local/sbin")
        return found or pytest.skip(f"needs {name}")

    return find


@pytest.fixture(scope="session")
def postgres():
    """A private PostgreSQL server for the whole run."""
    from postgres import Server

    with Server() as server:
        yield server


@pytest.fixture
def database(request, tmp_path):
    """Points the test's data folder at a new PostgreSQL database, and gives its URL; on SQLite, None."""
    if getattr(request, "param", "sqlite") == "sqlite":
        return None
    from airquilt.store.database import remember_database

    remember_database(tmp_path / "data", url := request.getfixturevalue("postgres").empty())
    return url


def pytest_generate_tests(metafunc):
    if "database" in metafunc.fixturenames and metafunc.definition.path.stem in ON_BOTH_DATABASES:
        metafunc.parametrize("database", ["sqlite", "postgresql"], indirect=True)


@pytest.fixture
def rig(tmp_path):
    from rig import Rig

    with Rig(tmp_path) as running:
        yield running
        logs = {process.log.name: process.log.read_text() for process in running.processes}
    for name, log in logs.items():
        print(f"--- {name}\n{log}")
    assert not [name for name, log in logs.items() if "Traceback" in log]


@pytest.fixture
def wire(tmp_path, database):
    from wire import Wire

    with Wire(tmp_path) as joined:
        yield joined


@pytest.fixture
def store(tmp_path, database):
    from airquilt.store import Store

    with Store(tmp_path / "data", create=True) as opened:
        yield opened
