"""Many sensor libraries give -1 for a read that failed. It is too near true values to be found in a mean."""

from airquilt_agent.boards.base import Fault
from airquilt_agent.protocol.limits import limits_of
from airquilt_agent.protocol.quantities import PARTICLES, QUANTITIES, Label

FAILED_READ = -1
NEVER_NEGATIVE = (*PARTICLES, "humidity", "light", "noise", "pressure", "wind_speed", "wind_direction")
MAX_STEP = 8  # In degrees, ppb or µg/m³. Neither the air nor a sensor's noise often moves so far at once.


def failed_read(label: Label) -> Fault:
    return Fault(f"{label.quantity} is -1, which means a failed read; check its sensor", decisive=True)


class FailedReads:
    """A temperature or a gas can truly be -1, but gets there from nearby."""

    def __init__(self) -> None:
        self._last: dict[Label, float] = {}

    def is_failed(self, label: Label, value: float) -> bool:
        if label.quantity not in QUANTITIES:  # What a board's own number means is not known.
            return False
        limits = limits_of(label)
        if value == FAILED_READ and (
            label.quantity in NEVER_NEGATIVE
            or value < limits.lowest
            or abs(self._last.get(label, value) - value) > MAX_STEP
        ):
            return True
        if not limits.is_code(value):
            self._last[label] = value
        return False
