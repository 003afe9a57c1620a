"""Every command, option, route, field and import of the last release is still there."""

import tomllib
from pathlib import Path

from airquilt.cli.main import airquilt
from airquilt.web.app import create_app
from airquilt_agent.cli import agent
from airquilt_sim.cli import simulate

RELEASED = tomllib.loads(Path(__file__).with_name("released.toml").read_text("utf-8"))
PROGRAMS = {"airquilt": airquilt, "airquilt-agent": agent, "airquilt-sim": simulate}


def lost(section, names_of):
    return {
        key: gone for key, names in RELEASED[section].items() if (gone := {*names.split()} - {*names_of(key)})
    }


def test_commands_keep_their_options():
    def options(line):
        program, *words = line.split()
        command = PROGRAMS[program]
        for word in words:
            command = command.commands[word]
        return [name for each in command.params for name in (*each.opts, *each.secondary_opts)]

    assert lost("commands", options) == {}


def test_routes_keep_their_fields(tmp_path):
    spec = create_app(tmp_path).spec

    def fields(route):
        method, path = route.split()
        operation = spec["paths"][f"/api/v1/{path}"][method.lower()]
        yield from (each["name"] for each in operation.get("parameters", ()))
        for body in operation.get("requestBody", {}).get("content", {}).values():
            yield from spec["components"]["schemas"][body["schema"]["$ref"].rpartition("/")[2]]["properties"]

    assert lost("routes", fields) == {}


def test_modules_keep_their_names():
    def names(module):
        return dir(__import__(module, fromlist=RELEASED["imports"][module].split()))

    assert lost("imports", names) == {}
