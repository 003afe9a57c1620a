"""Which certificates a node accepts from a real Mosquitto, and what it says of the others."""

import socket
import ssl
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from airquilt.intake.broker import certificates
from airquilt_agent.protocol import tls
from airquilt_agent.protocol.connection import Broker, Connection
from rig import wait_for

# paho's, after a failed handshake.
pytestmark = pytest.mark.filterwarnings("ignore:unclosed <ssl:ResourceWarning")


@pytest.fixture
def verdict(rig, program):
    """Serves server.crt from the rig's folder, and gives what a client that trusts `ca` makes of it."""

    def connect(ca, host="localhost"):
        if not rig.processes:
            files = f"certfile {rig.folder}/server.crt", f"keyfile {rig.folder}/server.key"
            rig.mosquitto(program("mosquitto"), "user root", *files)
        with Connection(Broker(host, rig.mqtt_port, tls=True, ca=ca), "node", "a", on_message=print) as link:
            wait_for(lambda: not link.untried, every=0.02)
            return link.problem or "accepted"

    return connect


@pytest.fixture
def issue(rig, monkeypatch):
    """Makes a CA and a certificate that hold from and to these days from now, and returns the CA."""

    def make(first, last):
        monkeypatch.setattr(certificates, "VALID_FROM", datetime.now(UTC) + timedelta(first))
        authority = certificates.new_authority()
        with monkeypatch.context() as patch:
            patch.setattr(certificates, "VALID_TO", datetime.now(UTC) + timedelta(last))
            server = certificates.new_server(authority, ["localhost"])
        (rig.folder / "server.crt").write_text(server.certificate)
        (rig.folder / "server.key").write_text(server.key)
        return authority.certificate

    return make


def test_certificates_from_mosquittos_own_recipe_are_accepted(rig, program, verdict):
    for command in (
        "req -new -x509 -days 9 -extensions v3_ca -keyout ca.key -out ca.crt -nodes -subj /CN=authority",
        "genrsa -out server.key 2048",
        "req -out server.csr -key server.key -new -subj /CN=localhost",
        "x509 -req -in server.csr -CA ca.crt -CAkey ca.key -CAcreateserial -out server.crt -days 9",
    ):
        subprocess.run(
            [program("openssl"), *command.split()], cwd=rig.folder, check=True, capture_output=True
        )
    assert verdict((rig.folder / "ca.crt").read_text()) == "accepted"


def test_a_node_whose_clock_is_behind_gets_in_but_every_other_check_stands(issue, verdict):
    ca = issue(30, 60)
    assert verdict(ca) == "accepted"
    assert "connect by the name that the certificate bears" in verdict(ca, host="127.0.0.1")
    assert "get its file again" in verdict(certificates.new_authority().certificate)
    assert "add its CA" in verdict(None)


def test_with_a_public_ca_the_remedy_is_to_set_the_clock(rig, issue, verdict, monkeypatch):
    (trusted := rig.folder / "system.pem").write_text(issue(30, 60))
    monkeypatch.setenv("SSL_CERT_FILE", str(trusted))
    assert "UTC; set it, as with `sudo timedatectl set-ntp true`" in verdict(None)


@pytest.mark.parametrize("dates_waived", [False, True])
def test_an_expired_certificate_is_never_accepted(issue, verdict, monkeypatch, dates_waived):
    def context(ca):
        made = tls.client_context(ca)
        made.verify_flags |= ssl.VerifyFlags(tls.NO_CHECK_TIME * dates_waived)
        return made

    monkeypatch.setattr("airquilt_agent.protocol.connection.client_context", context)
    assert "if that is right, renew the broker's certificate" in verdict(issue(-60, -30))


def test_a_handshake_that_the_broker_breaks_off_leaves_no_socket_open():
    context = tls.client_context(certificates.new_authority().certificate)
    ours, theirs = socket.socketpair()
    link = context.wrap_socket(ours, server_hostname="localhost", do_handshake_on_connect=False)
    theirs.close()
    with pytest.raises((ssl.SSLError, ConnectionError)):
        link.do_handshake()
    assert link.fileno() == -1
