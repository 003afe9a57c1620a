"""The names of the sets of limits, for commands that must start without numpy."""

from typing import Literal

LimitsName = Literal["who-2021", "eu-2008", "eu-2030", "us-2024"]
DEFAULT_LIMITS: LimitsName = "who-2021"
