"""The project as a user gets it: built, and installed away from the checkout."""

import http.cookiejar
import json
import signal
import subprocess
import urllib.request
from pathlib import Path

import pytest

from rig import PROGRAMS, wait_for

ROOT = Path(__file__).parents[2]


def uv(*arguments):
    subprocess.run([PROGRAMS / "uv", "--quiet", *arguments], check=True, cwd="/")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    uv("build", "--wheel", "--out-dir", folder, ROOT)
    return next(folder.glob("*.whl"))


def install(folder, requirement):
    uv("venv", "--python", PROGRAMS / "python", folder)
    uv("pip", "install", "--python", folder, requirement)
    return folder / "bin"


def test_the_base_install_runs_the_agent_without_numpy(rig, wheel):
    programs, board = install(rig.folder / "venv", wheel), rig.board()
    assert subprocess.run(
        [programs / "python", "-c", "import numpy"], capture_output=True, check=False
    ).returncode
    options = "--config", rig.enrol("a"), "--state", rig.folder / "state", "--board", f"json:{board.path}"
    rig.run(programs / "airquilt-agent", "run", *options, "--interval", 0).await_output("is running")
    status = [programs / "airquilt-agent", "status", "--state", rig.folder / "state", "--format", "json"]
    wait_for(lambda: board.send(pm25=1) or json.loads(subprocess.check_output(status))["backlog"])
    for command in (["airquilt", "serve"], ["airquilt", "demo"], ["airquilt-sim", "board"]):
        done = subprocess.run(
            [programs / command[0], command[1]], capture_output=True, text=True, check=False
        )
        assert "pip install '.[coordinator]'" in done.stderr


def test_the_demo_runs_from_a_wheel_and_leaves_no_process(rig, wheel):
    programs = install(rig.folder / "venv", f"{wheel}[coordinator]")
    demo = rig.run(programs / "airquilt", "demo")
    link = demo.await_output(r"(http://[^/]+)/login\S+")
    cookies = urllib.request.HTTPCookieProcessor(http.cookiejar.CookieJar())
    browser = urllib.request.build_opener(urllib.request.ProxyHandler({}), cookies)
    browser.open(link[0]).close()

    def get(path):
        with browser.open(f"{link[1]}/api/v1/{path}") as response:
            return json.load(response)

    wait_for(
        lambda: [(node["state"], bool(node["latest"])) for node in get("nodes")] == [("online", True)] * 30,
        every=0.5,
    )
    wait_for(lambda: all(node["advice_confirmed"] for node in get("nodes")), every=0.5)
    faults = wait_for(lambda: [alert for alert in get("alerts?state=open") if alert["cause"] == "fault"])
    assert sorted(alert["evidence"]["quantities"] for alert in faults) in (
        [["no2"]],
        [["no2"], ["pm25", "pm10"]],  # In some weather, the worn sensor shows as faulty too.
    )
    assert get("map?quantity=pm25")["stations"]["reference"] == 3
    assert len(get("map.geojson?quantity=no2")["features"]) > 1000
    public = demo.await_output(r"residents is at (\S+)")[1]
    assert wait_for(lambda: json.loads(browser.open(f"{public}/summary.json").read()).get("headline"))
    assert demo.stop(signal.SIGINT) == 0
    assert not demo.group_is_alive()
