"""Control limits for a statistic that would be chi-squared if the air were Gaussian."""

import numpy as np
from scipy.special import chdtri, ndtri

from airquilt.analysis.model import Floats, Ints

FALSE_ALARMS = 0.001  # For each statistic, by the model. Real tails are heavier than any model's.
TAIL_LEVEL = 0.8  # The tail is read off this quantile, which unusual hours have hardly moved.
CLEAR = 3.0  # Times the distance from the first decile to the median; about four deviations.


def control_limits(statistic: Floats, freedom: Ints) -> Floats:
    """The higher of the chi-squared limit and a log-normal one fitted to the hours' own values.

    Each hour has its own, since one with gaps has fewer degrees of `freedom`.
    """
    usual = int(np.median(freedom))
    # Each hour as it would be with the usual number of readings.
    logs = np.log(np.maximum(statistic * usual / freedom, 1e-9))
    # Set aside what stands well clear of the lower half, or a long event would raise its own limit.
    lower, middle = np.quantile(logs, [0.1, 0.5])
    middle, upper = np.quantile(logs[logs <= middle + CLEAR * (middle - lower)], [0.5, TAIL_LEVEL])
    fitted = np.exp(min(middle + (upper - middle) * ndtri(1 - FALSE_ALARMS) / ndtri(TAIL_LEVEL), upper + 3))
    return np.asarray(max(1.0, fitted / chdtri(usual, FALSE_ALARMS)) * chdtri(freedom, FALSE_ALARMS))
