"""Read a driver's settings, with errors that say what to write instead."""

from collections.abc import Collection, Mapping
from typing import Any, TypeVar

from airquilt_agent.protocol.errors import InputError

T = TypeVar("T")


def number(options: Mapping[str, Any], name: str, default: float, low: float, high: float) -> float:
    value = options.get(name, default)
    if type(value) not in (int, float) or not low <= value <= high:
        raise InputError(f"{name} must be a number from {low:g} to {high:g}, not {value!r}")
    return float(value)


def whole(options: Mapping[str, Any], name: str, default: int | None, low: int, high: int) -> int:
    value = options.get(name, default)
    if type(value) is not int or not low <= value <= high:
        raise InputError(f"{name} must be set to a whole number from {low} to {high}")
    return value


def switch(options: Mapping[str, Any], name: str) -> bool:
    value = options.get(name, False)
    if not isinstance(value, bool):
        raise InputError(f"{name} must be true or false, without quotes")
    return value


def choice(options: Mapping[str, Any], name: str, default: T, allowed: Collection[T]) -> T:
    if name not in options:
        return default
    for candidate in allowed:
        if str(candidate) == str(options[name]).lower():
            return candidate
    raise InputError(f"{name} must be one of {', '.join(map(str, allowed))}, not {options[name]!r}")
