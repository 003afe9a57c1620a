"""A second Mosquitto, without TLS, for devices that have none. No agent's login or topic exists on it."""

import secrets

from airquilt.core.private_files import write_private
from airquilt.core.processes import LOOPBACK
from airquilt.intake.broker import mosquitto
from airquilt.intake.broker.mosquitto import COORDINATOR
from airquilt.intake.devices.receiver import MAX_BODY_BYTES
from airquilt.store import Store, network
from airquilt_agent.protocol.connection import Broker


class PlainMosquitto:
    def __init__(self, store: Store, port: int, *, loopback: bool) -> None:
        self.program, self._store = mosquitto.find_program(), store
        self.folder = store.folder.absolute() / "mosquitto-plain"
        self.for_coordinator = Broker(LOOPBACK, port, False, COORDINATOR, secrets.token_hex(16))
        self._keys_version = -1
        self.folder.mkdir(mode=0o700, exist_ok=True)
        # A Smart Citizen Kit has no login. Without one, a client may write only under a kit's secret token.
        settings = mosquitto.configuration(
            port, loopback=loopback, anonymous=True, packet_bytes=MAX_BODY_BYTES
        )
        write_private(self.folder / "mosquitto.conf", settings)
        mosquitto.check_access(self.program, self.folder)
        self.update_logins()

    def update_logins(self) -> bool:
        """Return whether they may have changed, in which case Mosquitto needs a SIGHUP."""
        if (version := network.directory_version(self._store)) == self._keys_version:
            return False
        rules = mosquitto.device_rules(self._store)
        access = f"{rules.anonymous}\nuser {COORDINATOR}\ntopic read #\n{rules.users}"
        write_private(self.folder / "access", access)
        mosquitto.write_passwords(
            self.folder, rules.logins | {COORDINATOR: self.for_coordinator.password or ""}
        )
        self._keys_version = version
        return True
