"""The kinds of correction. Each turns a node's values into one quantity, in the cube's units."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from airquilt.analysis.calibration.curve import Curve
from airquilt.analysis.calibration.epa import USUAL_HUMIDITY, epa_formula
from airquilt.analysis.model import Bools, Floats
from airquilt.analysis.stations import valid_range
from airquilt.core.basis import Basis
from airquilt.core.sensor_models import is_cf1
from airquilt_agent.protocol.errors import InputError

SLAB_ROWS = 16_384  # Bounds the memory that a curve takes, whatever the size of the input.


class Corrected(NamedTuple):
    """`outside` marks the values that rest on an input beyond the range that was fitted."""

    values: Floats
    outside: Bools


@dataclass(frozen=True)
class Correction(ABC):
    kind: ClassVar[str]
    basis: ClassVar[Basis] = Basis.CALIBRATED
    quantity: str

    @property
    @abstractmethod
    def inputs(self) -> tuple[str, ...]:
        """The names of the values that `apply` needs."""

    @abstractmethod
    def describe(self) -> str:
        """One line for people."""

    @abstractmethod
    def _correct(self, rows: Floats) -> Floats:
        """From finite (row, input) to (row,)."""

    def _outside(self, rows: Floats) -> Bools:
        return np.full(len(rows), False)

    @property
    def assumed(self) -> Mapping[str, float]:
        """What stands in for an input that is missing. The result is then marked as `outside`."""
        return {}

    def for_model(self, model: str) -> "Correction":
        """The version that suits the values of this sensor model."""
        return self

    def goes_on_top_of(self, earlier: "Correction") -> bool:
        """Otherwise it takes the place of an earlier calibration of its node and quantity."""
        return False

    def apply(self, values: Mapping[str, ArrayLike]) -> Corrected:
        """Correct arrays of any one shape. The result is NaN wherever an input is missing and not `assumed`."""
        shape = np.broadcast_shapes(*(np.shape(array) for array in values.values()))
        columns = [
            np.broadcast_to(np.asarray(values.get(name, np.nan), float), shape) for name in self.inputs
        ]
        rows = np.stack(columns, axis=-1).reshape(-1, len(columns))
        lacking = np.isnan(rows).any(axis=1)
        rows = np.where(np.isnan(rows), [self.assumed.get(name, np.nan) for name in self.inputs], rows)
        complete = np.flatnonzero(np.isfinite(rows).all(axis=1))
        corrected, outside = np.full(len(rows), np.nan), np.full(len(rows), False)
        for first in range(0, len(complete), SLAB_ROWS):
            slab = complete[first : first + SLAB_ROWS]
            corrected[slab] = self._correct(rows[slab])
            outside[slab] = self._outside(rows[slab]) | lacking[slab]
        return Corrected(corrected.clip(*valid_range(self.quantity)).reshape(shape), outside.reshape(shape))

    def to_json(self) -> str:
        return json.dumps({"kind": self.kind, **asdict(self)})

    @staticmethod
    def from_json(text: str) -> "Correction":
        try:
            fields = json.loads(text)
            if "curve" in fields:
                fields["curve"] = Curve(**fields["curve"])
            if fields.get("formula"):
                fields["formula"] = PlantowerHumidity(**fields["formula"])
            return _KINDS[fields.pop("kind")](**fields)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"this is not a saved correction ({error}); calibrate the node again") from None


@dataclass(frozen=True)
class PlantowerHumidity(Correction):
    """The US EPA's formula for a Plantower's atmospheric PM2.5, or its `cf1`, and the node's own humidity."""

    kind, basis = "plantower-humidity", Basis.FORMULA
    quantity: str = "pm25"
    cf1: bool = False

    def __post_init__(self) -> None:
        if self.quantity != "pm25":
            raise InputError(
                f"the EPA humidity correction is for pm25; for {self.quantity}, fit a co-location"
            )

    @property
    def inputs(self) -> tuple[str, ...]:
        return "pm25", "humidity"

    @property
    def assumed(self) -> Mapping[str, float]:
        return {"humidity": USUAL_HUMIDITY}

    def for_model(self, model: str) -> "PlantowerHumidity":
        return replace(self, cf1=is_cf1(model))

    def describe(self) -> str:
        return (
            f"pm25 by the US EPA's formula for a Plantower's {'CF=1' if self.cf1 else 'atmospheric'} values"
        )

    def _correct(self, rows: Floats) -> Floats:
        return epa_formula(rows[:, 0], rows[:, 1], cf1=self.cf1)

    def _outside(self, rows: Floats) -> Bools:
        return (rows[:, 1] < 0) | (rows[:, 1] > 100)


@dataclass(frozen=True)
class GainOffset(Correction):
    """gain × signal + offset. That is the node's own reading, unless a `signal` is named or a `formula` comes first."""

    kind = "gain-offset"
    gain: float = 1.0
    offset: float = 0.0
    signal: str | None = None
    stacks: bool = False  # Whether a formula that the operator has applied becomes its `formula`.
    formula: PlantowerHumidity | None = None

    def __post_init__(self) -> None:
        if not np.isfinite([self.gain, self.offset]).all() or self.gain == 0:
            raise InputError("a gain and an offset must be finite numbers; give a gain other than 0")
        if self.quantity == "wind_direction" and self.gain != 1:
            raise InputError("a direction cannot be scaled; give wind_direction only an offset")

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.formula.inputs if self.formula else (self.signal or self.quantity,)

    @property
    def assumed(self) -> Mapping[str, float]:
        return self.formula.assumed if self.formula else {}

    def for_model(self, model: str) -> "GainOffset":
        return replace(self, formula=self.formula.for_model(model)) if self.formula else self

    def goes_on_top_of(self, earlier: Correction) -> bool:
        return self.stacks and isinstance(earlier, PlantowerHumidity) and earlier.quantity == self.quantity

    def describe(self) -> str:
        sign, start = "−" if self.offset < 0 else "+", f"({self.formula.describe()})" if self.formula else ""
        return f"{self.quantity} = {self.gain:g} × {start or self.inputs[0]} {sign} {abs(self.offset):g}"

    def _correct(self, rows: Floats) -> Floats:
        corrected = self.gain * (self.formula._correct(rows) if self.formula else rows[:, 0]) + self.offset
        return corrected % 360 if self.quantity == "wind_direction" else corrected


@dataclass(frozen=True)
class Colocation(Correction):
    """A curve fitted beside a reference. `ranges` has the least and the most of each input at the time."""

    kind = "colocation"
    names: list[str]
    ranges: list[list[float]]
    hours: int
    curve: Curve

    @property
    def inputs(self) -> tuple[str, ...]:
        return tuple(self.names)

    def describe(self) -> str:
        return (
            f"{self.quantity} from {', '.join(self.names)}, fitted on {self.hours:,} hours beside a reference"
        )

    def _correct(self, rows: Floats) -> Floats:
        return self.curve(rows)

    def _outside(self, rows: Floats) -> Bools:
        least, most = np.transpose(self.ranges)
        beyond: Bools = np.any((rows < least) | (rows > most), axis=1)
        return beyond


_KINDS: dict[str, type[Correction]] = {
    kind.kind: kind for kind in (Colocation, GainOffset, PlantowerHumidity)
}
