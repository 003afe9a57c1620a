"""Board drivers, found by name. Each is imported only when a node uses it."""

from pkgutil import resolve_name

from airquilt_agent.boards.base import Board, Event, Fault, Resting, Sample, Send, WarmingUp
from airquilt_agent.protocol.drivers import driver_names, find_driver
from airquilt_agent.protocol.errors import InputError

__all__ = ["Board", "Event", "Fault", "Resting", "Sample", "Send", "WarmingUp", "driver_names", "load_driver"]


def load_driver(name: str) -> type[Board]:
    try:
        driver = resolve_name(find_driver(name))
    except (ImportError, AttributeError) as error:
        raise InputError(f"the driver '{name}' cannot be loaded ({error}); reinstall its package") from error
    if not (isinstance(driver, type) and issubclass(driver, Board)):
        raise InputError(f"the driver '{name}' is not a Board class; its entry point must name one")
    return driver
