"""Slips that an operator makes at the command line."""

import os
import sys

import click
import pytest
from click.testing import CliRunner

from airquilt.cli.main import airquilt
from rig import cli


@pytest.mark.parametrize("command", ["alerts ack 1", "alerts snooze 1", "token revoke 1", "token list"])
def test_data_before_a_subcommand_is_refused_rather_than_ignored(rig, monkeypatch, command):
    rig.cli("token")
    monkeypatch.setenv("AIRQUILT_DATA", str(rig.data))
    group, subcommand, *rest = command.split()
    refusal = cli(group, "--data", rig.folder / "other", subcommand, *rest, fails=True)
    assert f"--data after `{subcommand}`" in refusal
    assert "api" in cli("token", "list")


@pytest.mark.parametrize("command", ["token", "token --login", "config public_view false"])
def test_a_mistyped_folder_is_pointed_out(tmp_path, command):
    first, second = (
        CliRunner().invoke(airquilt, [*command.split(), "--data", str(tmp_path / "x")]) for _ in "12"
    )
    assert "is a new folder" in first.stderr
    assert (second.exit_code, second.stderr) == (0, "")


def test_a_notify_url_is_shown_by_its_service_alone(rig):
    assert '["json://…"]' in rig.cli("config", "notify", "json://user:secret@localhost/hook")


@pytest.mark.parametrize("command", ["add b", "file a", "rekey a", "swap a b"])
def test_no_key_goes_into_a_file_that_cannot_be_made_private(rig, monkeypatch, command):
    def not_ours(*_):
        raise PermissionError

    rig.enrol("a")
    before = rig.cli("node", "file", "a")
    with (path := rig.folder / "out.toml").open("w") as file, monkeypatch.context() as patch:
        path.chmod(0o644)
        patch.setattr(os, "fchmod", not_ours)
        patch.setattr(sys, "stdout", file)
        with pytest.raises(click.ClickException, match="chmod 600"):
            airquilt(["node", *command.split(), "--data", str(rig.data)], standalone_mode=False)
    assert path.read_text() == ""
    assert [row["name"] for row in rig.rows("node", "list")] == ["a"]
    assert rig.cli("node", "file", "a") == before
