"""Settles a simulated city in a coordinator's store: its nodes, its streets and its past."""

from collections.abc import Iterator, Sequence

import numpy as np

from airquilt.core.times import HOUR_MS, now_ms
from airquilt.formats.readings import Chunk
from airquilt.services.land_use import save_land_use
from airquilt.services.nodes import enrolment
from airquilt.services.settings import change_settings
from airquilt.store import Store, network
from airquilt.store.imports import as_site_list, import_readings
from airquilt.store.settings import load_settings, stored_settings
from airquilt_agent.protocol.errors import InputError
from airquilt_sim.city import City
from airquilt_sim.fleet import LiveBoard, SimulatedNode
from airquilt_sim.troubles import Trouble

MARK = "simulated city"
REFERENCES = f"{MARK} references"
FEWEST_FOR_TROUBLE = 8


def populate(
    store: Store, seed: int, count: int, *, days: int, references: int = 0, troubles: Sequence[Trouble] = ()
) -> None:
    """Enrol `count` nodes, and fill in their past up to the running hour. Doing it again only catches up.

    A city keeps the number of `references` that it began with.
    """
    if troubles and count < FEWEST_FOR_TROUBLE:
        raise InputError(
            f"a fault or a fire needs neighbours to show against; pass --nodes {FEWEST_FOR_TROUBLE} or more"
        )
    if store.get(MARK, None if network.nodes(store) else seed) != seed:
        raise InputError(
            f"{store.folder} holds another network; simulate into a folder of its own, with --data"
        )
    references = store.get(REFERENCES, 0 if network.nodes(store) else references)
    city, end_ms = City(seed), now_ms() - now_ms() % HOUR_MS
    sites = city.sites(count, references)
    with store.writing():
        first_time = store.get(MARK) is None
        store.put(MARK, seed)
        store.put(REFERENCES, references)
        new = [site for site in as_site_list(sites) if not network.find_node(store, site.name)]
        enrolment.enrol_all(store, new, since_ms=end_ms - 24 * days * HOUR_MS, now_ms=now_ms())
    if first_time:
        save_land_use(store, city.land_use, city.names())
    from_ms = max(end_ms - 24 * days * HOUR_MS, store.get(f"{MARK} until", 0))
    if hours := (end_ms - from_ms) // HOUR_MS:
        past = city.history(sites, end_ms / 1000, hours).values.round(2)
        start_ms = from_ms + HOUR_MS * np.arange(hours)
        for trouble in troubles:
            during = slice(-trouble.hours if first_time else 0, None)
            for row, label in enumerate(city.labels):
                series = past[during, row, trouble.site]
                altered = trouble.alter(label.quantity, series, start_ms[during] / 1000 + 1800)
                share = np.linspace(0, 1, len(series)) if trouble.gradual and first_time else 1
                series[:] = np.round(series + share * (altered - series), 2)

        def chunks() -> Iterator[Chunk]:
            for column, name in enumerate(sites.ids):
                yield Chunk(name, city.labels, start_ms, np.full(hours, HOUR_MS), past[..., column])

        import_readings(store, "the simulated past", chunks(), now_ms=now_ms())
        store.put(f"{MARK} until", end_ms)


def open_to_residents(store: Store) -> bool:
    """Open the public site, unless someone has chosen already. Returns whether it is open."""
    if "public_view" not in stored_settings(store):
        change_settings(store, {"public_view": True, "public_name": "A simulated city"})
    return load_settings(store).public_view


def live_nodes(
    store: Store, seed: int, count: int, *, interval_s: float, troubles: Sequence[Trouble] = ()
) -> list[SimulatedNode]:
    """Those of the city's nodes that still have a key."""
    nodes = []
    for index, name in enumerate(City(seed).sites(count).ids):
        if (node := network.get_node(store, name)).key:
            board = LiveBoard(
                seed,
                index,
                min(max(interval_s / 2, 1), 10),
                next((trouble for trouble in troubles if trouble.site == index), None),
                store.get(REFERENCES, 0),
            )
            settings = enrolment.node_settings(store, node) | {"interval": interval_s}
            nodes.append(
                SimulatedNode(settings, store.folder.absolute() / "simulated" / str(node.address), board)
            )
    return nodes
