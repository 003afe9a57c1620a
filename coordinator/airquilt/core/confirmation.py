"""The question that comes before whatever destroys data, or looks like a slip."""

from airquilt_agent.protocol.errors import InputError


class NeedsConfirmation(InputError):
    """Nothing has been changed yet. The message says, in whole sentences, what is at stake."""
