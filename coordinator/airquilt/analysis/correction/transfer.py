"""What a network's correction comes to in each hour: one bent line for all sensors of a model."""

from typing import NamedTuple

import numpy as np

from airquilt.analysis.model import Floats, Selection


class Transfer(NamedTuple):
    """A reading at the `knot` becomes `value`, and the line has one slope `below` it and another `above`.

    The knot is the top of what is usual in that hour. Above it the slope is never less than 1, so a hot spot
    keeps its excess. Each part has a number for each hour.
    """

    knot: Floats
    value: Floats
    below: Floats
    above: Floats

    def select(self, hours: Selection) -> "Transfer":
        return Transfer(*(part[hours] for part in self))

    @property
    def factor(self) -> float:
        """What a reading at the knot is multiplied by, on the whole."""
        return float((self.value.sum() + 1e-9) / (self.knot.clip(0).sum() + 1e-9))

    def __call__(self, raw: Floats) -> Floats:
        """Correct (hour, sensor) readings."""
        excess = raw - self.knot[:, None]
        excess *= np.where(excess < 0, self.below[:, None], self.above[:, None])
        excess += self.value[:, None]
        return np.asarray(np.maximum(excess, 0, out=excess))
