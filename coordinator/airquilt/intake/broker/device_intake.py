"""The way from the event loop of a broker of ours to the store."""

import asyncio
from concurrent.futures import wait
from pathlib import Path

from airquilt.core.times import now_ms
from airquilt.intake.devices.committer import Committer
from airquilt.intake.devices.logins import Login, Verdict
from airquilt.intake.devices.publications import Publication, Publications
from airquilt.store.devices import OWN_BROKER

STOP_PATIENCE_S = 2


class DeviceIntake:
    """Messages wait while the store cannot be written, since most devices would not send them again."""

    def __init__(self, folder: Path) -> None:
        self._committer = Committer(
            folder, lambda store: Publications(store).handle, Verdict.UNAVAILABLE, patient=True
        )

    def submit(self, login: Login, topic: str = "", body: bytes = b"") -> asyncio.Future[Verdict]:
        """The verdict comes after the commit. With no topic, it is on the login alone."""
        publication = Publication(OWN_BROKER, topic, body, now_ms(), login=login)
        return asyncio.wrap_future(self._committer.submit(publication))

    def close(self) -> None:
        """Give the messages that are waiting time to be committed."""
        wait([self._committer.submit(Publication(OWN_BROKER, "", b"", now_ms()))], STOP_PATIENCE_S)
