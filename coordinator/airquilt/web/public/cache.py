"""Each public document is made and compressed once, and kept until the store changes."""

import gzip
import hashlib
import math
import mimetypes
import threading
import time
from functools import cache
from typing import NamedTuple

from flask import current_app

from airquilt.core.times import HOUR_MS, now_ms
from airquilt.services.maps.surges import Surges
from airquilt.services.public.air import PublicAir
from airquilt.services.public.choices import LOGO_VERSION
from airquilt.store import Store, results
from airquilt.web.context import store
from airquilt.web.public import documents

RECHECK_S = 1.0  # However many ask, the store is looked at no more often than this.


class Document(NamedTuple):
    content_type: str
    body: bytes
    gzipped: bytes
    tag: str

    @classmethod
    def of(cls, content_type: str, body: bytes) -> "Document":
        return cls(content_type, body, gzip.compress(body, 6, mtime=0), hashlib.sha256(body).hexdigest()[:20])


@cache
def static_file(name: str) -> Document:
    """One of `documents.NAMES`."""
    return Document.of(mimetypes.guess_type(name)[0] or "", (documents.STATIC.parent / name).read_bytes())


class Edition:
    """The documents of one state of the store."""

    def __init__(self, opened: Store) -> None:
        self._contents = documents.Contents(opened)
        self.settings = self._contents.settings
        self._made: dict[tuple[str, str], Document] = {}
        self._making = threading.Lock()

    def document(self, name: str, language: str) -> Document:
        if (key := (name, language)) not in self._made:
            with self._making:
                if key not in self._made:
                    content_type, make = documents.MAKERS[name]
                    self._made[key] = Document.of(content_type, make(self._contents, language))
        return self._made[key]


class Cache:
    def __init__(self) -> None:
        self._edition: Edition | None = None
        self._state: tuple[object, ...] = ()
        self._checked_s = -math.inf
        self._checking = threading.Lock()

    def doubt(self) -> None:
        self._checked_s = -math.inf

    def edition(self) -> Edition:
        with self._checking:
            if self._edition is None or time.monotonic() - self._checked_s >= RECHECK_S:
                opened, began_s = store(), time.monotonic()
                made_ms = [results.made_ms(opened, kind) for kind in (PublicAir, Surges)]
                state = opened.revision, opened.get(LOGO_VERSION), made_ms, now_ms() // HOUR_MS
                if self._edition is None or state != self._state:
                    self._edition, self._state = Edition(opened), state
                self._checked_s = began_s
            return self._edition


def of_app() -> Cache:
    found: Cache = current_app.extensions["public"]
    return found
