"""`serve --broker mosquitto`: TLS, passwords and access rules, with nothing for the operator to set up."""

import json
import tomllib
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from click.testing import CliRunner
from cryptography import x509

from airquilt.cli.main import airquilt
from airquilt.intake.broker.certificates import new_authority
from airquilt_agent.config import load_config
from airquilt_agent.protocol import topics
from airquilt_agent.protocol.connection import Broker, Connection
from rig import wait_for


@pytest.fixture
def field(rig, program):
    program("mosquitto")
    rig.serve("--broker", "mosquitto", "--public-host", "localhost")
    return rig


def refusal(broker):
    with Connection(broker, "stranger", "#", on_message=print) as connection:
        return wait_for(lambda: "connecting" not in connection.problem and (connection.problem or "let in"))


def test_one_file_starts_a_node_and_revoking_it_shuts_it_out(field):
    board = field.board()
    (field.folder / "nodes.csv").write_text("name;lat;lon\n../roof;50,06;19,94\nschool;50,07;19,95\n")
    field.cli(
        "node",
        "add-many",
        field.folder / "nodes.csv",
        "--out",
        field.folder / "out",
        "--board",
        f"json:{board.path}",
    )
    config = field.folder / "out/..%2Froof.toml"
    assert config.stat().st_mode & 0o777 == 0o600
    settings = tomllib.loads(config.read_text())
    assert settings["broker"] == f"mqtts://localhost:{field.mqtt_port}"
    authority = x509.load_pem_x509_certificate(settings["ca"].encode())
    assert authority.not_valid_before_utc < datetime(1970, 1, 1, tzinfo=UTC)

    agent = field.agent(config)
    board.send(pm25=1)
    assert [row["station"] for row in wait_for(field.readings)] == ["../roof"]
    field.cli("node", "revoke", "../roof")
    wait_for(lambda: "refused the login" in agent.status()["problem"])
    board.send(pm25=2)
    wait_for(lambda: agent.status()["backlog"] == 1)
    assert len(field.readings()) == 1


@pytest.mark.filterwarnings("ignore:unclosed <ssl:ResourceWarning")  # paho's, after a failed handshake.
def test_strangers_are_refused_and_nodes_keep_to_their_own_topics(field, caplog):
    board, files = field.board(), [field.enrol("a"), field.enrol("b")]
    a, b = map(load_config, files)
    assert "refused the login" in refusal(replace(a.broker, username=None, password=None))
    assert "refused the login" in refusal(replace(a.broker, password=b.broker.password))
    assert "not trusted" in refusal(replace(a.broker, ca=None))

    nosy = field.subscribe("#", b.broker)
    (account,) = field.rows("reader")
    reader = field.subscribe(
        "#", replace(a.broker, username=account["username"], password=account["password"])
    )
    for client in (nosy, reader):
        for topic in (
            topics.up(a.id, "batch"),
            topics.down(a.id, "receipt"),
            topics.latest("a"),
            topics.ADVICE,
        ):
            client.publish(topic, b"forged")
    agent = field.agent(files[0], board)
    board.send(pm25=1)
    wait_for(lambda: any(b"pm25" in payload for _, payload in reader.heard))
    assert nosy.heard == []
    assert {topic for topic, _ in reader.heard} == {topics.STATUS, topics.latest("a")}
    assert json.loads(reader.heard[-1][1])["pm25"] == 1
    assert "ignored a message" not in agent.output()
    assert field.rows("alerts") == []

    nosy.publish(topics.up(b.id, "batch"), bytes(200_000))  # Mosquitto hangs up, and passes nothing on.
    wait_for(lambda: "lost the connection" in caplog.text)


def test_the_embedded_broker_is_never_offered_to_the_field(rig):
    assert "needs --broker mosquitto" in rig.cli("serve", "--public-host", "localhost", fails=True)


def test_on_the_operators_broker_the_login_stays_private_and_a_huge_message_blocks_nothing(rig, program):
    rig.mosquitto(program("mosquitto"))
    url = rig.broker_url.replace("//", "//admin:secret@")
    coordinator = rig.run("airquilt", "serve", "--data", rig.data, "--role", "ingest", "--broker", url)
    coordinator.await_output("connected to")
    config = rig.enrol("a")
    topic, sender = topics.up(load_config(config).id, "batch"), rig.subscribe("nothing")
    sender.publish(topic, bytes(5_000_000))
    sender.publish(topic, b"\x01 the next one")
    coordinator.await_output("(?s)for a: too large.*for a: wrong key")
    assert "secret" not in config.read_text() + coordinator.output()


def test_a_ca_file_is_checked_at_once_and_only_its_certificates_go_to_nodes(rig):
    authority, url = new_authority(), f"mqtts://127.0.0.1:{rig.mqtt_port}"
    bundle = f"# Kraków\n{authority.key}{authority.certificate}"
    assert Broker.parse(url, ca=bundle).ca == authority.certificate
    (wrong := rig.folder / "ca.pem").write_text(authority.key)
    options = "--role", "ingest", "--broker", url, "--broker-ca", wrong
    coordinator = rig.run("airquilt", "serve", "--data", rig.data, *options)
    assert coordinator.popen.wait(30) == 1
    assert "not a PEM certificate" in coordinator.output()


def test_enrolling_in_a_folder_that_was_never_served_says_so(tmp_path):
    result = CliRunner().invoke(airquilt, ["node", "add", "a", "--data", str(tmp_path)])
    assert f"has not run in {tmp_path}" in result.stderr
    assert tomllib.loads(result.stdout)["name"] == "a"
