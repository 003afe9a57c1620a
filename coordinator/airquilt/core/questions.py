"""Refusals that an option can settle. Each interface names that option in its own way."""

from collections.abc import Callable
from typing import NamedTuple

from airquilt_agent.protocol.errors import InputError

Guess = str | float | tuple[str, str] | None


class Question(NamedTuple):
    """`option` is the keyword that settles it, if one does, and `hint` says what to give.

    With `guess` as that option's value, or as one pair of it, reading can go on to find the next question.
    """

    problem: str
    option: str = ""
    hint: str = ""
    guess: Guess = None

    def text(self, name: Callable[[str], str]) -> str:
        if not self.option:
            return self.problem
        joint = "," if self.problem.rpartition(". ")[2].startswith("If ") else ";"
        return f"{self.problem}{joint} pass {name(self.option)} {self.hint}"


class OptionNeeded(InputError):
    """The message ends with a remedy, which a command gives by its `option`."""

    def __init__(self, message: str, option: str = "") -> None:
        super().__init__(message)
        self.option = option

    def text(self, name: Callable[[str], str]) -> str:
        return f"{self} with {name(self.option)}"


class Refusal(InputError):
    """All that stops a file. `reading` says how the file was understood."""

    def __init__(self, *questions: Question, reading: str = "") -> None:
        self.questions, self.reading = questions, reading
        super().__init__(self.text(lambda option: f"`{option}`"))

    def __reduce__(self) -> tuple[type[InputError], tuple[str]]:
        return InputError, (str(self),)

    def text(self, name: Callable[[str], str]) -> str:
        return "\n".join(filter(None, [*(question.text(name) for question in self.questions), self.reading]))
