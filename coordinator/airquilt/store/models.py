"""Each channel's sensor model."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from sqlalchemy import bindparam, select, update

from airquilt.core.sensor_models import model_of
from airquilt.store.database import Store
from airquilt.store.schema.network import channels
from airquilt.store.staleness import changed


class ChannelModel(NamedTuple):
    id: int
    node: int
    name: str
    model: str


def channel_models(store: Store, node: int | None = None) -> list[ChannelModel]:
    c = channels.c
    query = select(c.id, c.node, c.name, c.model).where(
        c.node.is_not(None) if node is None else c.node == node
    )
    return [
        ChannelModel(number, owner, name, model_of(name, model))
        for number, owner, name, model in store.run(query)
    ]


def set_model(store: Store, chosen: Collection[ChannelModel], model: str) -> None:
    """The operator's word, which no source overrules."""
    with store.writing():
        rows = [{"channel": channel.id} for channel in chosen]
        store.run_many(
            update(channels).where(channels.c.id == bindparam("channel")).values(model=model), rows
        )
        for node in {channel.node for channel in chosen if channel.model != model}:
            changed(store, node)


def note_models(store: Store, stated: Mapping[tuple[int, str], str]) -> None:
    """What sources say, by node and channel. It is kept only where no model is stored yet."""
    c, nodes = channels.c, {node for node, _ in stated}
    lacking = store.run(select(c.id, c.node, c.name).where(c.model.is_(None), c.node.in_(nodes))).all()
    new = {(number, node): stated[node, name] for number, node, name in lacking if stated.get((node, name))}
    rows = [{"channel": number, "stated": model} for (number, _), model in new.items()]
    store.run_many(
        update(channels).where(c.id == bindparam("channel")).values(model=bindparam("stated")), rows
    )
    for node in {
        node for number, node, name in lacking if new.get((number, node)) not in (None, model_of(name, None))
    }:
        changed(store, node)
