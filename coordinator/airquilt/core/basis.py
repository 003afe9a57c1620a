"""What a value rests on."""

from enum import IntEnum
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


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


def weakest(
    codes: "NDArray[np.int8]", counted: "NDArray[np.bool_]", axis: int | tuple[int, ...] | None = None
) -> "NDArray[np.int8]":
    """Return the basis of a mean, an index or a map that is made from the `counted` values along `axis`.

    A missing value has the code `NONE`, but so has a low-cost sensor's noise, which no reference beside it improves.
    """
    found: NDArray[np.int8] = codes.min(axis, where=counted, initial=max(Basis)) * counted.any(axis)
    return found
