"""The names under which readings are exported, and the way back from those names to their nodes."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from airquilt.analysis.model import Bools
from airquilt.formats.chunks import AT_SITE, Chunk
from airquilt.store import network
from airquilt.store.database import Store


class Origins:
    """An export names the site. Where that would mix two nodes' readings, its channel is `node/channel`."""

    def __init__(self, store: Store) -> None:
        query = "SELECT n.name, c.name, c.id FROM channels c JOIN nodes n ON n.id = c.node"
        self.channels: dict[tuple[str, str], int] = {
            (node, name): channel for node, name, channel in store.sql.execute(query)
        }
        self._node_of = {channel: node for (node, _), channel in self.channels.items()}
        self._stays: defaultdict[str, list[network.Deployment]] = defaultdict(list)
        for stay in network.deployments(store):
            self._stays[stay.site.name].append(stay)
        self._shared = {
            site
            for site, stays in self._stays.items()
            if any(later.start_ms < earlier.end_ms for earlier, later in pairwise(stays))
        }

    def exported_name(self, station: str, channel_id: int, channel: str, *, at_site: bool) -> str:
        node = self._node_of.get(channel_id, station)
        if at_site:
            mixed = station in self._shared and node != station
        else:
            mixed = any(stay.node != node for stay in self._stays.get(station, ()))
        return f"{node}/{channel}" if mixed else channel

    def route(self, chunk: Chunk) -> Iterator[tuple[str, str, Bools]]:
        """The node and channel that rows of a chunk belong to. Either may be new."""
        left = np.ones(len(chunk.start_ms), np.bool_)
        stays = self._stays.get(chunk.station, ()) if chunk.standing == AT_SITE else ()
        for stay in stays:
            channel = self._stored_name(chunk, stay.node)
            rows = left & (stay.start_ms <= chunk.start_ms) & (chunk.start_ms < stay.end_ms)
            if channel is not None and rows.any():
                yield stay.node, channel, rows
                left = left & ~rows
        if left.any():
            yield chunk.station, self._stored_name(chunk, chunk.station) or chunk.channel, left

    def _stored_name(self, chunk: Chunk, node: str) -> str | None:
        for name in (chunk.channel, chunk.channel.removeprefix(f"{node}/")):
            channel = self.channels.get((node, name))
            at_site = chunk.standing == AT_SITE
            if channel and self.exported_name(chunk.station, channel, name, at_site=at_site) == chunk.channel:
                return name
        return None
