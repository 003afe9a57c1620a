"""The one kind of error that command lines and the API show as a plain message."""

from collections.abc import Callable


class InputError(ValueError):
    """Something that the user can put right. The message names the cause and the remedy."""

    def text(self, name: Callable[[str], str]) -> str:
        """The message, with any option that it speaks of called as `name` calls it."""
        return str(self)
