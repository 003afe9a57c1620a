"""The names of the feeds, apart from all else so that the commands' help needs no library."""

from typing import Literal

FeedKind = Literal["sensor-community", "openaq", "purpleair", "open-meteo"]
