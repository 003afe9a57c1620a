"""Many real agents on one machine, each with its own cache, connection and, if live, a board on a pseudo-terminal."""

import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from airquilt.core.processes import Child, stop_all
from airquilt_agent.agent import Agent
from airquilt_agent.config import parse_config
from airquilt_sim.troubles import Trouble

log = logging.getLogger(__name__)

AGENTS_PER_PROCESS = 40  # Each needs some 15 descriptors, and paho cannot use one above 1023.


class LiveBoard(NamedTuple):
    """The board of the city's `site`, by number."""

    seed: int
    site: int
    every_s: float
    trouble: Trouble | None
    references: int = 0


class SimulatedNode(NamedTuple):
    """`settings` is what its file would say."""

    settings: dict[str, Any]
    state: Path
    board: LiveBoard | None = None


@contextmanager
def running(nodes: Sequence[SimulatedNode]) -> Iterator[list[Child]]:
    children: list[Child] = []
    try:
        for first in range(0, len(nodes), AGENTS_PER_PROCESS):
            share = nodes[first : first + AGENTS_PER_PROCESS]
            children.append(Child(f"{__name__}:run_agents", share, log_level=logging.WARNING))
        yield children
    finally:
        stop_all(children)


def run_agents(stop: threading.Event, nodes: Sequence[SimulatedNode]) -> None:
    with ExitStack() as stack:
        ports = _plug_in([node.board for node in nodes if node.board], stack)
        threads = []
        for node in nodes:
            boards = [{"driver": "json", "port": next(ports)}] if node.board else []
            agent = Agent(parse_config(node.settings | {"board": boards}), node.state)
            threads.append(threading.Thread(target=_run_agent, args=(agent, stop)))
            threads[-1].start()
        for thread in threads:
            thread.join()


def _run_agent(agent: Agent, stop: threading.Event) -> None:
    try:
        with agent:
            agent.run(stop)
    except Exception as error:
        log.error("a simulated node failed: %s", error)
        stop.set()


def _plug_in(boards: list[LiveBoard], stack: ExitStack) -> Iterator[str]:
    from airquilt_sim.boards import VirtualPort
    from airquilt_sim.city import City

    city = City(boards[0].seed)
    sites = city.sites(max(board.site for board in boards) + 1, boards[0].references)
    for board in boards:
        sensor = city.sensor(sites, board.site)

        def measure(sensor: Any = sensor, trouble: Trouble | None = board.trouble) -> Any:
            truth = sensor(unix_s := time.time())
            return (
                {label: float(trouble.alter(label.quantity, value, unix_s)) for label, value in truth.items()}
                if trouble
                else truth
            )

        yield str(
            stack.enter_context(VirtualPort("json", measure, seed=board.site, every_s=board.every_s)).path
        )
