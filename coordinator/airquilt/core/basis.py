"""What a value rests on."""

from collections.abc import Iterable
from enum import IntEnum


class Basis(IntEnum):
    """From the weakest. Weather, light and noise have none, unless they are calibrated or a reference's."""

    NONE = 0
    UNCORRECTED = 1
    FORMULA = 2
    NETWORK_CORRECTED = 3
    CALIBRATED = 4
    REFERENCE = 5

    @property
    def word(self) -> str:
        return self.name.lower().replace("_", "-") if self else ""


BASES = tuple(basis.word for basis in Basis)


def weakest(codes: Iterable[int]) -> Basis:
    """The basis of a mean, an index or a map that is made from values with these."""
    return Basis(min(filter(None, codes), default=0))
