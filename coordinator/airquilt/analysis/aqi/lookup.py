"""The index of concentrations that are already averaged."""

import numpy as np
from numpy.typing import ArrayLike

from airquilt.analysis.aqi.standards import DEFAULT_STANDARD, standard_named
from airquilt.analysis.model import Floats
from airquilt_agent.protocol.errors import InputError
from airquilt_agent.protocol.quantities import POLLUTANTS, LabelError, conversion, make_label


def ugm3_per(unit: str, pollutant: str, reference_c: float) -> float:
    """How many µg/m³ make one `unit`."""
    if pollutant in POLLUTANTS:
        return conversion(make_label(pollutant, unit), reference_c)[0]
    # India's ammonia and lead are no quantities of ours; they come by mass, as particles do.
    try:
        return conversion(make_label("pm10", unit or "?"))[0]
    except LabelError:
        raise InputError(f"{pollutant} cannot be in '{unit}'; use ug/m3 or mg/m3") from None


def sub_index(
    concentrations: ArrayLike, quantity: str, *, unit: str, averaging: str, standard: str = DEFAULT_STANDARD
) -> Floats:
    """One pollutant's index, in the shape of `concentrations`; NaN where the standard defines none.

    `averaging` says what the concentrations are means over: `15min`, `1h`, `8h`, `24h` or `nowcast`.
    """
    rules = standard_named(standard)
    pollutant = make_label(quantity, unit).quantity.casefold()
    if pollutant.endswith("_raw"):
        raise InputError(f"{quantity} is an uncalibrated signal and has no index; calibrate it first")
    if pollutant not in rules.scales:
        raise InputError(f"{standard} has no index for {quantity}; it covers {', '.join(rules.scales)}")
    scales = rules.scales[pollutant]
    if averaging not in scales:
        raise InputError(
            f"{standard} has no index for {pollutant} averaged over '{averaging}'; use {' or '.join(scales)}"
        )
    try:
        values = np.asarray(concentrations, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError("concentrations must be numbers; use NaN where one is missing") from None
    if getattr(concentrations, "dtype", None) == np.float32:
        # Seven digits hold 9.1 as 9.1000004 but 35.6 as 35.599998; take the decimals that were meant.
        values = np.asarray(concentrations).astype(str).astype(np.float64)
    scale = scales[averaging]
    gain = ugm3_per(unit, pollutant, rules.reference_c) / ugm3_per(scale.unit, pollutant, rules.reference_c)
    return scale.index(values * gain)[()]
