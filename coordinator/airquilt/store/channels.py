"""Each node's channels in order of precedence, and the operator's choice among them."""

import json
from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import (
    select,
    type_coerce,
)

from airquilt.analysis.faults.twins import have_twins
from airquilt.formats.channels import in_precedence, working_of
from airquilt.store.database import Store
from airquilt.store.schema.columns import TEXT
from airquilt.store.schema.network import channels, chosen_channels


class Channel(NamedTuple):
    """`heard_ms` is when it last delivered, and None if it comes from files."""

    id: int
    name: str
    heard_ms: int | None
    latest_ms: int | None
    latest: str | None

    @property
    def values(self) -> dict[str, float]:
        """Those of its newest dated reading, by label."""
        return dict(json.loads(self.latest or "{}"))

    @property
    def kind(self) -> tuple[bool, str]:
        """Only channels of one kind are twins. A file is none of a board, since it may copy the same readings."""
        return self.heard_ms is None, working_of(self.name)


def of_nodes(store: Store, node: int | None = None) -> dict[int, list[Channel]]:
    """By node, for one or for all. The order of an agent's own file comes first, and then that of arrival."""
    c = channels.c
    latest = type_coerce(c.latest, TEXT)  # Most callers never look at it, so it is parsed on demand.
    query = select(c.node, c.id, c.name, c.heard_ms, c.latest_ms, latest).order_by(c.rank.nulls_last(), c.id)
    found: defaultdict[int, list[Channel]] = defaultdict(list)
    for row in store.run(query.where(c.node.is_not(None) if node is None else c.node == node)).all():
        found[row[0]].append(Channel._make(row[1:]))
    return {
        owner: [each[at] for at in in_precedence([channel.name for channel in each])] if each[2:] else each
        for owner, each in found.items()
    }


def chosen(store: Store) -> dict[tuple[int, str], int]:
    """By node and quantity, the one channel that the operator wants it from."""
    rows = store.run(select(chosen_channels))
    return {(node, quantity): channel for node, quantity, channel in rows}


def may_pair(quantity: str, node: int, reference: bool, unpaired: Collection[tuple[int, str]]) -> bool:
    """Whether two of a node's instruments check each other. `unpaired` ones were calibrated alone."""
    return not reference and have_twins(quantity) and (node, quantity) not in unpaired
