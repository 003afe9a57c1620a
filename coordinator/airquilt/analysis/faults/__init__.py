"""Which sensor is wrong, since when, and how. See docs/faults.md."""

from airquilt.analysis.faults.examination import examine
from airquilt.analysis.faults.findings import KINDS, Examination, Kind, Marks
from airquilt.analysis.faults.joining import Episode, episodes
from airquilt.analysis.faults.updating import examine_on

__all__ = ["KINDS", "Episode", "Examination", "Kind", "Marks", "episodes", "examine", "examine_on"]
