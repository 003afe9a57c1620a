"""Which instrument gave each value."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from airquilt.analysis.model import Bools, Ints
from airquilt.core.sensor_models import UNKNOWN


class Instruments(NamedTuple):
    """For an array of (time, quantity, site). `source` is like it: the place of each value's channel at its site.

    `by_place` is (site, place): that channel's index in `models`. A site that is not deployed has deployment 0.
    """

    deployments: Ints
    reference: Bools
    models: list[str]
    by_place: NDArray[np.int16]
    source: NDArray[np.integer]

    @classmethod
    def of(
        cls,
        deployments: Sequence[int],
        reference: Sequence[bool] | Bools,
        channels: Sequence[Sequence[int]],
        source: NDArray[np.integer],
        model_of: Mapping[int, str],
    ) -> Self:
        """Each site's `channels` start with 0, which stands for none."""
        named = [[model_of.get(channel, UNKNOWN) for channel in each[1:]] or [UNKNOWN] for each in channels]
        models = sorted({name for each in named for name in each})
        width, code = 1 + max(map(len, named), default=1), {name: at for at, name in enumerate(models)}
        table = [[code[name] for name in (each[0], *each, *each[:1] * width)[:width]] for each in named]
        by_place = np.array(table, np.int16).reshape(-1, width)
        return cls(np.array(deployments, np.int64), np.array(reference, np.bool_), models, by_place, source)

    def model(self, row: int, times: slice = slice(None)) -> NDArray[np.int16]:
        """Each value's index in `models`, as (time, site); or as (site,) if no site has several models."""
        if (self.by_place == self.by_place[:, :1]).all():
            return self.by_place[:, 0]
        return self.by_place.take(
            self.source[times, row] + np.arange(0, self.by_place.size, self.by_place.shape[1])
        )
