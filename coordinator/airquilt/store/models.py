"""Each channel's sensor model."""

from collections.abc import Collection, Mapping, Set
from typing import NamedTuple

from sqlalchemy import ColumnElement, select

from airquilt.core.sensor_models import model_of
from airquilt.store.database import Store
from airquilt.store.schema.network import channels
from airquilt.store.staleness import changed

MOST_NAMED = 1000  # With more nodes than this, it is quicker to load all than to name each.


class ChannelModel(NamedTuple):
    id: int
    node: int
    name: str
    model: str


def channel_models(store: Store, nodes: Set[int] | None = None) -> list[ChannelModel]:
    """Of these nodes, or of all."""
    few = nodes is not None and len(nodes) <= MOST_NAMED
    found = _load(store, channels.c.node.in_(nodes or ()) if few else channels.c.node.is_not(None))
    return [each for each in found if nodes is None or each.node in nodes]


def _load(store: Store, chosen: ColumnElement[bool]) -> list[ChannelModel]:
    rows = store.run(select(*channels.c[ChannelModel._fields]).where(chosen)).all()
    return [ChannelModel(number, owner, name, model_of(name, model)) for number, owner, name, model in rows]


def set_model(store: Store, chosen: Collection[ChannelModel], model: str) -> None:
    """The operator's word, which no source overrules."""
    with store.writing():
        _save(store, dict.fromkeys(chosen, model))


def note_models(store: Store, stated: Mapping[tuple[int, str], str]) -> None:
    """What sources say, by node and channel. It is kept only where no model is stored yet."""
    if stated:
        c, nodes = channels.c, {node for node, _ in stated}
        lacking = _load(store, c.model.is_(None) & c.node.in_(nodes))
        _save(store, {each: model for each in lacking if (model := stated.get((each.node, each.name)))})


def _save(store: Store, models: Mapping[ChannelModel, str]) -> None:
    store.update(channels, *({"id": channel.id, "model": model} for channel, model in models.items()))
    for node in {channel.node for channel, model in models.items() if channel.model != model}:
        changed(store, node)
