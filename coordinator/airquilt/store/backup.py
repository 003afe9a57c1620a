"""A backup is a data folder of its own: the one database holds the readings, the keys and the CA."""

import os
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from airquilt.store.database import DATABASE_NAME, Store
from airquilt_agent.protocol.errors import InputError


def back_up(store: Store, folder: Path) -> None:
    """Copy one moment of the store, while it is in use. An existing backup is never overwritten."""
    target = folder / DATABASE_NAME
    if target.exists():
        raise InputError(f"{folder} holds airquilt data already; name a new folder")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    handle, name = tempfile.mkstemp(".partial", dir=folder)
    os.close(handle)
    try:
        with closing(sqlite3.connect(name)) as copy:
            store.sql.backup(copy)
        Path(name).rename(target)
    except sqlite3.Error as error:
        raise InputError(f"the backup failed ({error}); check the space in {folder}") from None
    finally:
        Path(name).unlink(missing_ok=True)
