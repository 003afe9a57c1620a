"""Who a client of our brokers says that it is, and what becomes of its message."""

from enum import Enum, auto
from typing import NamedTuple


class Login(NamedTuple):
    """A `local` client is on this machine, where it needs no login. If it gives a device's, that is checked."""

    address: str
    secret: str
    local: bool = False


class Verdict(Enum):
    TAKEN = auto()
    IGNORED = auto()  # It is no reading, but one of the other things that its firmware publishes.
    FORBIDDEN = auto()  # The topic is not this client's.
    UNKNOWN = auto()  # The login is wrong, or has been revoked.
    OVER_LIMIT = auto()
    UNAVAILABLE = auto()

    @property
    def is_acknowledged(self) -> bool:
        """Whether the device may take it as delivered. Otherwise it is to keep the message."""
        return self in (Verdict.TAKEN, Verdict.IGNORED)
