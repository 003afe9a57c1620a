"""What an examination finds."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from airquilt.analysis.faults.series import Singles
from airquilt.analysis.model import Bools, Floats


class Kind(IntEnum):
    NONE = 0
    SPIKE = 1
    STUCK = 2
    DRIFT = 3
    OFFSET = 4
    GAIN = 5
    NOISE = 6
    SATURATED = 7
    IMPOSSIBLE = 8
    FROZEN = 9
    INDOORS = 10
    CLOCK = 11


KINDS = tuple(kind.name.lower() if kind else "" for kind in Kind)
WHOLE_NODE = (Kind.FROZEN, Kind.INDOORS, Kind.CLOCK)


class Examination(NamedTuple):
    """Each is (time from `since`, quantity, site)."""

    score: Floats  # The probability of a fault; NaN where there is no value.
    flagged: Bools
    kind: NDArray[np.int8]  # An index into KINDS; 0 where nothing is flagged.
    expected: Floats  # What the other evidence says, in the value's unit; NaN if there is none.


class Finding(NamedTuple):
    """The result of one check. Each is (time, quantity, site), or broadcasts to it."""

    odds: Singles  # The logarithm of the odds of a fault, so a value is flagged above 0.
    kind: NDArray[np.int8] | Kind

    @property
    def flagged(self) -> Bools:
        return self.odds > 0

    def otherwise(self, other: "Finding") -> "Finding":
        """Both checks together. Where both flag a value, this one names the fault."""
        kind = np.where(self.flagged, self.kind, other.kind).astype(np.int8)
        return Finding(np.maximum(self.odds, other.odds), kind)


CERTAIN = np.float32(30)  # Log odds are kept within this, either way.
