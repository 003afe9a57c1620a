"""Which nodes a request is about, and which sensor model each has."""

from airquilt.core.sensor_models import stated_model
from airquilt.services.calibration.requests import Chosen, ModelChange
from airquilt.store import Store, activity, network
from airquilt.store.models import ChannelModel, channel_models, set_model
from airquilt.store.network import Node
from airquilt_agent.protocol.errors import InputError


def chosen_nodes(store: Store, asked: Chosen) -> list[Node]:
    nodes = [network.get_node(store, name) for name in filter(None, (asked.node, *asked.nodes))]
    if asked.model:
        channels, model = channel_models(store), stated_model(asked.model)
        owners = {channel.node for channel in channels if channel.model == model}
        if not owners:
            known = ", ".join(sorted({channel.model for channel in channels})) or "none yet"
            raise InputError(f"no node has the sensor model '{model}'; the network's are: {known}")
        nodes += [node for node in network.nodes(store) if node.id in owners and not node.reference]
    if not nodes:
        raise InputError("name a node that is not a reference, or a sensor model")
    return list({node.id: node for node in nodes}.values())


def change_model(store: Store, asked: ModelChange) -> list[str]:
    """Return the names of the nodes that now have it."""
    with store.writing():
        nodes, model = chosen_nodes(store, asked), stated_model(asked.to)
        set_model(store, [channel for node in nodes for channel in _channels(store, node, asked)], model)
        whose = nodes[0].name if len(nodes) == 1 else f"{len(nodes):,} nodes"
        activity.note(store, f"Set the sensor model of {whose} to {model or 'none'}.")
    return [node.name for node in nodes]


def _channels(store: Store, node: Node, asked: ModelChange) -> list[ChannelModel]:
    own = channel_models(store, {node.id})
    if not own:
        raise InputError(f"{node.name} has no readings yet; name its sensor model once it has")
    chosen = [each for each in own if asked.channel in (None, each.name)]
    if asked.model and not asked.channel:
        chosen = [each for each in own if each.model == stated_model(asked.model)] or own
    if len({each.model for each in chosen}) != 1:
        listed = ", ".join(f"'{each.name}' ({each.model})" for each in own)
        raise InputError(f"name one of the channels of {node.name}: {listed}")
    return chosen
