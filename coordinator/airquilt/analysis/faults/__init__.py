"""Which sensor is wrong, since when, and how. See docs/faults.md."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from airquilt.analysis.faults.findings import KINDS, Examination, Kind, Marks

if TYPE_CHECKING:
    from airquilt.analysis.faults.examination import examine
    from airquilt.analysis.faults.joining import Episode, episodes
    from airquilt.analysis.faults.updating import examine_on

__all__ = ["KINDS", "Episode", "Examination", "Kind", "Marks", "episodes", "examine", "examine_on"]

# These are loaded on first use, since short commands need only the kinds of fault.
_HOMES = {"Episode": "joining", "episodes": "joining", "examine": "examination", "examine_on": "updating"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
