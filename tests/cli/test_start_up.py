"""Short commands stay under a second only while they load no library that they can do without."""

import json
import subprocess
import sys

import pytest

from records import enrol

PROGRAM = """
import json, sys, sysconfig
before = {*sys.modules}
from airquilt.cli.main import airquilt
for command in sys.argv[1:]:
    airquilt(command.split(), standalone_mode=False)
libraries = sysconfig.get_path("purelib"), sysconfig.get_path("platlib")
files = {name: str(getattr(module, "__file__", "")) for name, module in sys.modules.items() if name not in before}
print(json.dumps([name for name, file in files.items() if file.startswith(libraries)]))
"""
FOR_HELP = {"airquilt", "airquilt_agent", "airquilt_sim", "click"}
FOR_THE_STORE = FOR_HELP | {"sqlalchemy", "msgspec", "typing_extensions", "greenlet", "tzdata"}
FOR_SERVICES = FOR_THE_STORE | {"numpy", "scipy", "paho", "shapely", "pydantic", "pydantic_core"}
FOR_SERVICES |= {"annotated_types", "typing_inspection", "dns", "idna", "tomli_w"}
SHORT = [
    *(
        "alerts",
        "activity",
        "area list",
        "calibrations",
        "changes",
        "config",
        "config timezone UTC",
        "device offers",
    ),
    *("exclude a --from 2024-01-01", "feed list", "imports", "node add b --lat 50 --lon 20", "node file a"),
    *("node list", "public list", "user add ann", "user list", "verdicts", "warnings"),
]


@pytest.mark.parametrize(
    ("commands", "allowed"),
    [
        (["--help", "node add --help", "place --help"], FOR_HELP),
        (["token", "token list", "clock", "site list", "node note a text", "node history a"], FOR_THE_STORE),
        (SHORT, FOR_SERVICES),
    ],
)
def test_short_commands_load_only_the_libraries_that_they_need(store, monkeypatch, commands, allowed):
    enrol(store, "a")
    monkeypatch.setenv("AIRQUILT_DATA", str(store.folder))
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM, *commands], capture_output=True, text=True, check=True
    )
    loaded = [name.split(".") for name in json.loads(done.stdout.splitlines()[-1])]
    assert ["click"] in loaded
    assert {name[0] for name in loaded if name[0][0] != "_"} - allowed == set()
    # scipy itself is small, and each of its public parts is large.
    assert {name[1] for name in loaded if name[0] == "scipy" and name[1:] and name[1][0] != "_"} <= {
        "version"
    }
