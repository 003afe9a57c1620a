"""Configures Mosquitto for field nodes: TLS, a password for each node, and topics of its own."""

import base64
import ctypes
import hashlib
import hmac
import ipaddress
import os
import pwd
import re
import resource
import secrets
import shlex
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from airquilt.core.private_files import write_private
from airquilt.core.processes import LOOPBACK
from airquilt.core.questions import OptionNeeded
from airquilt.store import Store, network
from airquilt_agent.protocol import topics
from airquilt_agent.protocol.connection import Broker
from airquilt_agent.protocol.errors import InputError
from airquilt_agent.protocol.signing import MAX_MESSAGE_BYTES

COORDINATOR, READER = "coordinator", "reader"
LOOPBACK_NAMES = ("localhost", LOOPBACK)
PR_SET_PDEATHSIG = 1
APPARMOR_PROFILE = Path("/etc/apparmor.d/mosquitto")
HASH_ROUNDS = 101  # Mosquitto's own number. The passwords are random, so more would add nothing.

ACCESS = f"""\
pattern write {topics.up("%u", "+")}
pattern read {topics.down("%u", "+")}
pattern read {topics.ADVICE}

user {READER}
topic read {topics.ALERTS}
topic read {topics.STATUS}
topic read {topics.LATEST}+
topic read homeassistant/#
topic write homeassistant/status

user {COORDINATOR}
topic readwrite airquilt/#
topic readwrite homeassistant/#
"""


def node_password(key: bytes) -> str:
    """It follows from the node's key, so that one revocation ends both, but does not give the key away."""
    return hmac.new(key, b"broker password", "sha256").hexdigest()[:32]


def reader_password(store: Store) -> str:
    """For the account that may read what is published for other tools, and nothing else."""
    with store.writing():
        if not store.get("reader password"):
            store.put("reader password", secrets.token_hex(16))
        return str(store.get("reader password"))


class Mosquitto:
    """Its files are made afresh from the store at each start, so a backup needs none of them."""

    def __init__(self, store: Store, public_host: str | None, port: int) -> None:
        from airquilt.intake.broker.certificates import Identity, new_authority, new_server

        public_host = _host_name(public_host or LOOPBACK_NAMES[0])
        program = find_program()
        self.program, self.folder, self._store = program, store.folder.absolute() / "mosquitto", store
        with store.writing():
            if not store.get("authority"):
                store.put("authority", new_authority())
        authority = Identity(*store.get("authority"))
        self.for_nodes = Broker(public_host, port, tls=True, ca=authority.certificate)
        self.for_coordinator = Broker(
            LOOPBACK, port, True, COORDINATOR, secrets.token_hex(16), authority.certificate
        )
        self._logins: dict[str, str] = {}
        self._keys_version = -1
        self._reader_password = reader_password(store)
        server = new_server(authority, list(dict.fromkeys((public_host, *LOOPBACK_NAMES))))
        self.folder.mkdir(mode=0o700, exist_ok=True)
        for name, text in {
            "ca.pem": authority.certificate,
            "server.pem": server.certificate,
            "server.key": server.key,
            "mosquitto.conf": _configuration(port, loopback=public_host in LOOPBACK_NAMES),
            "access": ACCESS,
        }.items():
            write_private(self.folder / name, text)
        check_access(program, self.folder)
        self.update_logins()

    def update_logins(self) -> bool:
        """Return whether they changed, in which case Mosquitto needs a SIGHUP."""
        if (version := network.directory_version(self._store)) == self._keys_version:
            return False
        logins = {
            node.address: node_password(node.key)
            for node in network.nodes(self._store)
            if node.address and node.key and node.source == "agent"
        }
        logins |= {COORDINATOR: self.for_coordinator.password or "", READER: self._reader_password}
        changed = logins != self._logins
        if changed:
            lines = (f"{user}:{_hashed(password)}\n" for user, password in logins.items())
            write_private(self.folder / "passwords", "".join(lines))
        self._logins, self._keys_version = logins, version
        return changed


def find_program() -> str:
    program = shutil.which("mosquitto") or shutil.which("mosquitto", path="/usr/sbin:/usr/local/sbin")
    if program is None:
        raise InputError("Mosquitto is not installed; on Debian, run: sudo apt install mosquitto")
    return program


def check_access(program: str, folder: Path) -> None:
    """Where AppArmor confines Mosquitto, as on Ubuntu from 25.04, it says only that it cannot open a file."""
    write_private(probe := folder / "probe.conf", "not_a_setting\n")  # Once it has read this, it stops.
    said = subprocess.run(
        [program, "-c", probe], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False
    )
    probe.unlink()
    if b"not_a_setting" in said.stdout or b"Unable to open" not in said.stdout:
        return
    if not APPARMOR_PROFILE.exists():
        raise OptionNeeded(
            f"{program} is not allowed to read {folder}; allow that in whatever confines it, "
            "or run a broker yourself and give its URL",
            "broker",
        )
    pattern = re.sub(r'[][{}*?^"\\]', r"\\\g<0>", str(folder.resolve()))
    rule = shlex.quote(f'"{pattern}/*" r,')
    raise InputError(
        f"AppArmor does not let Mosquitto read {folder}; allow it with these commands, then start again:\n"
        f"  echo {rule} | sudo tee -a {APPARMOR_PROFILE.parent / 'local' / APPARMOR_PROFILE.name}\n"
        f"  sudo apparmor_parser -r {APPARMOR_PROFILE}"
    )


def _host_name(text: str) -> str:
    with suppress(ValueError):
        return str(ipaddress.ip_address(text))
    with suppress(UnicodeError):
        if re.fullmatch(r"[a-z0-9.-]+", name := text.encode("idna").decode().lower()):
            return name
    raise OptionNeeded(
        f"'{text}' is no host name; give only the name or address that nodes reach (such as air.example.org)",
        "public_host",
    )


@lru_cache(maxsize=100_000)
def _hashed(password: str) -> str:
    salt = secrets.token_bytes(12)
    digest = hashlib.pbkdf2_hmac("sha512", password.encode(), salt, HASH_ROUNDS)
    return f"$7${HASH_ROUNDS}${base64.b64encode(salt).decode()}${base64.b64encode(digest).decode()}"


def _configuration(port: int, *, loopback: bool) -> str:
    # Mosquitto would otherwise give up root, and could then not read these files.
    stay_root = f"user {pwd.getpwuid(0).pw_name}" if os.geteuid() == 0 else ""
    return f"""\
# Written by `airquilt serve` at each start; edits are lost.
{stay_root}
allow_anonymous false
password_file passwords
acl_file access
max_packet_size {MAX_MESSAGE_BYTES + 1000}
max_queued_messages 100000
max_queued_bytes 100000000
set_tcp_nodelay true
log_dest stderr
log_type error

listener {port} {LOOPBACK if loopback else ""}
cafile ca.pem
certfile server.pem
keyfile server.key
"""


def allow_many_connections() -> None:
    """Each node takes a file descriptor, and the usual limit is 1,024."""
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)


def become_mosquitto(_stop: threading.Event, program: str, folder: Path) -> None:
    """Turn this process into Mosquitto, which on Linux then ends with `serve`, however that ends."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGTERM)
    allow_many_connections()
    os.chdir(folder)
    os.execv(program, [program, "-c", "mosquitto.conf"])
