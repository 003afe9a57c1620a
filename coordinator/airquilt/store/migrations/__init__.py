"""The store's schema, in SQLite's types. Add a step for each change; never edit one that has been released."""

import re

from airquilt.store.backend import Backend
from airquilt.store.migrations import damage, deployments, released, rulings
from airquilt_agent.protocol.errors import InputError

_NEWEST = [*damage.STATEMENTS, *deployments.STATEMENTS, *rulings.STATEMENTS]
STEPS = [*released.STEPS, ";\n".join(_NEWEST)] if _NEWEST else released.STEPS


def tables() -> dict[str, str]:
    """Each table's definition, after those that it refers to."""
    statements = ";\n".join(STEPS).split(";\n")
    return {found[1]: text for text in statements if (found := re.search(r"CREATE TABLE (\w+)", text))}


def upgrade(backend: Backend, version: int) -> None:
    """Bring a store up from `version`. One from a later release, which this one could damage, is refused."""
    if version == len(STEPS):
        return
    with backend.transaction(None):
        version = backend.version()  # Another process may have been first.
        if version > len(STEPS):
            raise InputError(
                f"{backend.name} was written by a newer airquilt; upgrade this installation to open it"
            )
        for number, step in enumerate(STEPS[version:], version + 1):
            backend.migrate(step.split(";\n"), number)
