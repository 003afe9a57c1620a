"""Turns samples into readings: one mean per channel and interval."""

import cmath
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from airquilt_agent.protocol.limits import limits_of
from airquilt_agent.protocol.quantities import QUANTITIES, Label

MAX_LABELS = 128  # Per channel and interval. A board that invents more names gets a reading early.
DECIMALS = 3
FINE_UNITS = {"ppm": 5, "mg/m3": 5, "kPa": 4}
OTHER_DIGITS = 7  # The scale of a board's own number is unknown, so count significant digits.


class Mean(NamedTuple):
    channel: str
    start_ms: int  # Uptime.
    period_ms: int
    values: Mapping[Label, float]


@dataclass
class _Average:
    """A running mean, of energy for noise and of vectors for wind direction."""

    label: Label
    mean: complex = 0
    count: int = 0

    def add(self, value: float, wind_speed: float) -> None:
        term: complex = value
        if self.label.quantity == "noise":
            term = 10 ** (max(-3000, min(value, 3000)) / 10)  # Past that, a float overflows.
        elif self.label.quantity == "wind_direction":
            term = cmath.rect(min(abs(wind_speed), 1e6), math.radians(value))
        self.count += 1
        self.mean += term / self.count - self.mean / self.count

    def result(self) -> float | None:
        value = self.mean.real
        if self.label.quantity == "noise":
            value = 10 * math.log10(value)
        elif self.label.quantity == "wind_direction":
            if abs(self.mean) < 1e-9:  # Calm air, or winds that cancel.
                return None
            return round(math.degrees(cmath.phase(self.mean)) % 360, DECIMALS) % 360
        if self.label.quantity in QUANTITIES:
            return round(value, FINE_UNITS.get(self.label.unit, DECIMALS))
        return round(value, max(DECIMALS, OTHER_DIGITS - 1 - math.floor(math.log10(abs(value) or 1))))


class _Screened:
    """Error codes stay out of a mean that has a possible value, or one -999 would spoil it unseen."""

    def __init__(self, label: Label) -> None:
        self._limits, self._has_possible = limits_of(label), False
        self._all, self._without_codes = _Average(label), _Average(label)

    def add(self, value: float, wind_speed: float) -> None:
        self._all.add(value, wind_speed)
        if not self._limits.is_code(value):
            self._without_codes.add(value, wind_speed)
        self._has_possible |= self._limits.lowest <= value <= self._limits.highest

    def result(self) -> float | None:
        return (self._without_codes if self._has_possible else self._all).result()


class Sampler:
    """Runs on uptime. The offset to true time only lines intervals up with the minute and the hour."""

    def __init__(self, interval_ms: int, now_ms: int, offset_ms: int) -> None:
        self.interval_ms = interval_ms
        self._open: dict[str, dict[Label, _Screened]] = {}
        self._start_ms = self.end_ms = now_ms
        self.advance(now_ms, offset_ms)

    def add(self, channel: str, values: Mapping[Label, float], now_ms: int, offset_ms: int) -> list[Mean]:
        if not self.interval_ms:
            return [Mean(channel, now_ms, 0, values)]
        done = self.advance(now_ms, offset_ms)
        if len(self._open.get(channel, {}).keys() | values.keys()) > MAX_LABELS:
            done += self.finish(now_ms)
        averages = self._open.setdefault(channel, {})
        speeds = ((label, value) for label, value in values.items() if label.quantity == "wind_speed")
        wind_speed = next((value for label, value in speeds if not limits_of(label).is_code(value)), 1.0)
        for label, value in values.items():
            if label not in averages:
                averages[label] = _Screened(label)
            averages[label].add(value, wind_speed)
        return done

    def advance(self, now_ms: int, offset_ms: int) -> list[Mean]:
        """The means of the interval that has ended by now, if one has."""
        if now_ms < self.end_ms or not self.interval_ms:
            return []
        done = self.finish(self.end_ms)
        aligned_ms = now_ms - (now_ms + offset_ms) % self.interval_ms
        self._start_ms, self.end_ms = max(aligned_ms, self.end_ms), aligned_ms + self.interval_ms
        return done

    def finish(self, now_ms: int) -> list[Mean]:
        """Close the open means, as at a stop."""
        period_ms = max(0, min(now_ms, self.end_ms) - self._start_ms)
        done = []
        for channel, averages in self._open.items():
            results = {label: average.result() for label, average in averages.items()}
            if values := {label: value for label, value in results.items() if value is not None}:
                done.append(Mean(channel, self._start_ms, period_ms, values))
        self._open = {}
        self._start_ms += period_ms
        return done
