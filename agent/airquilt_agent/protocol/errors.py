"""The one kind of error that command lines and the API show as a plain message."""


class InputError(ValueError):
    """Something that the user can put right. The message names the cause and the remedy."""
