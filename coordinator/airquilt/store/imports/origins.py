"""The names under which readings are exported, and the way back from those names to their nodes."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from sqlalchemy import (
    select,
)

from airquilt.analysis.model import Bools
from airquilt.formats.chunks import AT_SITE, FILE_CHANNEL, Chunk
from airquilt.store import network
from airquilt.store.database import Store
from airquilt.store.schema.network import channels, nodes


class Origins:
    """An export names the site. Where that would mix two nodes' readings, its channel is `node/channel`."""

    def __init__(self, store: Store) -> None:
        query = select(nodes.c.name, channels.c.name, channels.c.id).join_from(channels, nodes)
        self.channels = {(node, name): channel for node, name, channel in store.run(query)}
        self._node_of = {channel: node for (node, _), channel in self.channels.items()}
        self._renamed = {former: name for former, name in network.former_names(store).items() if name}
        self._agents = {node.name for node in network.nodes(store) if node.address}
        self._deployments: defaultdict[str, list[network.Deployment]] = defaultdict(list)
        for deployment in network.deployments(store):
            self._deployments[deployment.site.name].append(deployment)
        self._shared = {
            site
            for site, deployments in self._deployments.items()
            if any(later.start_ms < earlier.end_ms for earlier, later in pairwise(deployments))
        }

    def exported_name(self, station: str, channel_id: int, channel: str, *, at_site: bool) -> str:
        node = self._node_of.get(channel_id, station)
        return self._name(station, node, node, channel, at_site=at_site)

    def _name(self, station: str, node: str, called: str, channel: str, *, at_site: bool) -> str:
        """As exported when the node was `called` that."""
        if at_site:
            mixed = station in self._shared and called != station
        else:
            mixed = any(deployment.node != node for deployment in self._deployments.get(station, ()))
        return f"{called}/{channel}" if mixed else channel

    def route(self, chunk: Chunk) -> Iterator[tuple[str, str, Bools]]:
        """The node and channel that rows of a chunk belong to. Either may be new."""
        left = np.ones(len(chunk.start_ms), np.bool_)
        deployments = self._deployments.get(chunk.station, ()) if chunk.standing == AT_SITE else ()
        for deployment in deployments:
            channel = self._stored_name(chunk, deployment.node) or self._unheard_name(chunk, deployment.node)
            rows = left & (deployment.start_ms <= chunk.start_ms) & (chunk.start_ms < deployment.end_ms)
            if channel is not None and rows.any():
                yield deployment.node, channel, rows
                left = left & ~rows
        if left.any():
            node = self._renamed.get(chunk.station, chunk.station)
            yield node, self._stored_name(chunk, node) or chunk.channel, left

    def _stored_name(self, chunk: Chunk, node: str) -> str | None:
        return next((name for name in self._names(chunk, node) if (node, name) in self.channels), None)

    def _unheard_name(self, chunk: Chunk, node: str) -> str | None:
        """A restored backup may be older than an agent's first reading on a channel."""
        if node not in self._agents or (chunk.station, chunk.channel) in self.channels:
            return None
        return next((name for name in self._names(chunk, node) if name != FILE_CHANNEL), None)

    def _names(self, chunk: Chunk, node: str) -> Iterator[str]:
        """The names of a node's channel that would be exported as the chunk's."""
        at_site = chunk.standing == AT_SITE
        for called in (node, *(former for former, name in self._renamed.items() if name == node)):
            for name in (chunk.channel, chunk.channel.removeprefix(f"{called}/")):
                if chunk.channel == self._name(chunk.station, node, called, name, at_site=at_site):
                    yield name
