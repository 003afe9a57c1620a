"""Finds which sensor is wrong, since when, and how. docs/faults.md describes it for operators.

Rules first flag impossible values, flat lines and attenuated signals. Every other value is predicted, on an
asinh scale, as

    usual[hour of the day] + regional + local,

where `regional` comes from the neighbours' anomalies and `local` from the site's other quantities. A hidden
Markov model takes the departures from that as Student's t, and the score is its log odds

    log P(faulty | all departures) − log P(healthy | all departures).

A rise that nearby sensors share is treated as real. Sites are examined in groups of a bounded size, so the
cost is linear in hours, quantities and sites.

Source: the rules are the gross range, flat line and attenuated signal tests of IOOS's QARTOD, and the odds
come from the forward-backward algorithm (Rabiner, 1989, doi:10.1109/5.18626). The rest is our own.
"""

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


def __dir__() -> list[str]:
    return __all__
