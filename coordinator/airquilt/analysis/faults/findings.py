"""What an examination finds."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from airquilt.analysis.faults.series import Singles
from airquilt.analysis.model import Bools, Floats

CERTAIN = np.float32(30)  # Log odds beyond which a double cannot tell probabilities apart.

Kinds = NDArray[np.int8]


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
    DETACHED = 12
    SUN = 13
    TWIN = 14
    UNCONFIRMED = 15  # No fault: the value is high, and the air could be the cause.


KINDS = tuple(kind.name.lower() if kind else "" for kind in Kind)
TWIN, UNCONFIRMED, OUTSIDE = KINDS[Kind.TWIN], KINDS[Kind.UNCONFIRMED], "outside calibration"
IN_USE = ("", OUTSIDE, UNCONFIRMED)  # A value with any other mark is left out.
MENDABLE = ("offset", "gain", "drift", UNCONFIRMED)  # These are what a calibration is for.
WHOLE_NODE = (Kind.FROZEN, Kind.INDOORS, Kind.CLOCK)

SELF_EVIDENT = (Kind.IMPOSSIBLE, Kind.STUCK, Kind.SATURATED, Kind.FROZEN)  # These need no neighbour to show.
# An answer about one family of kinds says nothing of another: a low sensor that is right can still die.
FAMILIES = {
    UNCONFIRMED: (Kind.UNCONFIRMED,),
    "impossible": (Kind.IMPOSSIBLE,),
    "stuck": (Kind.STUCK, Kind.SATURATED, Kind.FROZEN),
    TWIN: (Kind.TWIN,),
    "departure": tuple(
        kind for kind in Kind if kind not in (Kind.NONE, Kind.UNCONFIRMED, Kind.TWIN, *SELF_EVIDENT)
    ),
}


def family_of(kind: str) -> str:
    return next(name for name, kinds in FAMILIES.items() if KINDS.index(kind) in kinds)


class Marks(NamedTuple):
    """The part of an `Examination` that the coordinator uses, in a third of the memory."""

    kind: Kinds
    expected: Singles

    @classmethod
    def none(cls, shape: tuple[int, ...]) -> "Marks":
        return cls(np.zeros(shape, np.int8), np.full(shape, np.nan, np.float32))

    @property
    def flagged(self) -> Bools:
        return np.asarray((self.kind != Kind.NONE) & (self.kind != Kind.UNCONFIRMED))


class Examination(NamedTuple):
    """Each is (time from `since`, quantity, site)."""

    score: Floats  # From 0 to 1, and marked above a half; NaN where there is no value.
    flagged: Bools  # Faulty, and to be left out.
    kind: Kinds  # An index into KINDS; 0 for a sound value.
    expected: Floats  # What the other evidence says, in the value's unit; NaN if there is none.

    @property
    def unconfirmed(self) -> Bools:
        """Higher than the neighbours explain, but kept. Such a value is never flagged."""
        return np.asarray(self.kind == Kind.UNCONFIRMED)


class Finding(NamedTuple):
    """The result of one check. Each is (time, quantity, site), or broadcasts to it."""

    odds: Singles  # The logarithm of the odds of a fault.
    kind: Kinds | Kind

    @property
    def flagged(self) -> Bools:
        return np.asarray(self.odds > 0)

    def otherwise(self, other: "Finding") -> "Finding":
        """Both checks together. Where both flag a value, this one names the fault."""
        kind = np.where(self.flagged, np.asarray(self.kind, np.int8), np.asarray(other.kind, np.int8))
        return Finding(np.maximum(self.odds, other.odds), kind)


NOTHING = Finding(np.array(-CERTAIN), Kind.NONE)
