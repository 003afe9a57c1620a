"""The node's TOML file, with what the command line overrides."""

import math
import re
import tomllib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from airquilt_agent.boards import load_driver
from airquilt_agent.boards.base import Board
from airquilt_agent.protocol.connection import Broker
from airquilt_agent.protocol.console import board_table
from airquilt_agent.protocol.errors import InputError
from airquilt_agent.protocol.messages import MAX_INTERVAL_S

DEFAULT_INTERVAL_S = 60.0
DEFAULT_CACHE_MB = 500.0  # About ten years of six quantities a minute.
MAX_BOARDS = 32
SETTINGS = ("name", "id", "key", "broker", "username", "password", "ca", "interval", "cache_mb", "board")


@dataclass(frozen=True)
class BoardConfig:
    channel: str
    driver: type[Board]
    port: str
    baud: int
    options: Mapping[str, Any]
    driver_name: str = ""


@dataclass(frozen=True)
class Config:
    name: str
    id: str
    key: bytes = field(repr=False)
    broker: Broker
    boards: Sequence[BoardConfig] = ()
    interval_s: float = DEFAULT_INTERVAL_S
    cache_mb: float = DEFAULT_CACHE_MB


def load_config(
    path: Path, *, boards: Sequence[str] = (), interval_s: float | None = None, broker: str | None = None
) -> Config:
    """`boards`, each as DRIVER:PORT, take the place of the file's."""
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}; correct that line") from None
    if not settings:  # As `airquilt node add NAME > FILE` leaves it when it is run a second time.
        raise InputError(f"{path} is empty; get the file again with `airquilt node file NAME`")
    if boards:
        settings["board"] = [board_table(text) for text in boards]
    if interval_s is not None:
        settings["interval"] = interval_s
    if broker is not None:
        settings["broker"] = broker
    try:
        return parse_config(settings)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def parse_config(settings: Mapping[str, Any]) -> Config:
    for name in settings:
        if name not in SETTINGS:
            from difflib import get_close_matches

            close = get_close_matches(name.lower(), SETTINGS, 1)
            raise InputError(f"there is no setting '{name}'; use {', '.join(close or SETTINGS)}")
    node_id, key = _text(settings, "id"), _text(settings, "key")
    if not re.fullmatch("[0-9a-f]{16}", node_id) or not re.fullmatch("[0-9a-fA-F]{64}", key):
        raise InputError("the id or the key is damaged; get the file again with `airquilt node file`")
    login = [_text(settings, name) if name in settings else None for name in ("username", "password", "ca")]
    return Config(
        _text(settings, "name"),
        node_id,
        bytes.fromhex(key),
        Broker.parse(_text(settings, "broker"), *login),
        _boards(settings.get("board", [])),
        _number(settings, "interval", DEFAULT_INTERVAL_S, 0, MAX_INTERVAL_S),
        _number(settings, "cache_mb", DEFAULT_CACHE_MB, 1, math.inf),
    )


def _boards(tables: object) -> list[BoardConfig]:
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise InputError("start each board's settings with the line [[board]]")
    if len(tables) > MAX_BOARDS:
        raise InputError(f"a node takes at most {MAX_BOARDS} boards; give the others a node of their own")
    boards: list[BoardConfig] = []
    of_driver: Counter[str] = Counter()
    for table in tables:
        driver_name = _text(table, "driver")
        driver = load_driver(driver_name)
        options = {
            key: value for key, value in table.items() if key not in ("driver", "port", "name", "baud")
        }
        if misplaced := set(options) & set(SETTINGS):
            raise InputError(
                f"'{misplaced.pop()}' is a setting of the node; move it above the first [[board]]"
            )
        driver(options)  # Checks the options.
        of_driver[driver_name] += 1
        suffix = f"-{of_driver[driver_name]}" if of_driver[driver_name] > 1 else ""
        channel = _text(table, "name") if "name" in table else driver_name + suffix
        if len(channel) > 80 or not channel.isprintable():
            raise InputError("a board's name must be at most 80 printable characters")
        baud = int(_number(table, "baud", driver.baud, 50, 4_000_000)) if driver.baud else 0
        board = BoardConfig(channel, driver, _text(table, "port"), baud, options, driver_name)
        for other in boards:
            if other.channel == board.channel or other.port == board.port:
                raise InputError(
                    f"the boards {other.channel} and {channel} share a name or a port; change one"
                )
        boards.append(board)
    return boards


def _text(table: Mapping[str, Any], name: str) -> str:
    value = table.get(name)
    if not isinstance(value, str) or not value.strip():
        raise InputError(f'{name} is missing or not text; write it as {name} = "..."')
    return value.strip()


def _number(table: Mapping[str, Any], name: str, default: float, low: float, high: float) -> float:
    value = table.get(name, default)
    if isinstance(value, bool) or not isinstance(value, int | float) or not low <= value <= high:
        span = f"from {low:.0f} to {high:.0f}" if math.isfinite(high) else f"of {low:.0f} or more"
        raise InputError(f"{name} is {value!r}; write a number {span}, without quotes or a unit")
    return float(value)
