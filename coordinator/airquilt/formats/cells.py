"""A table's cells by column, and the error of one that cannot be read."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import count
from typing import NamedTuple

import numpy as np

from airquilt.analysis.model import Ints
from airquilt.core.questions import Guess, Question, Refusal


class BadCell(Refusal):
    """A cell that cannot be read. Whoever holds the table adds the file and the line."""

    def __init__(
        self, cell: str, problem: str, option: str = "", hint: str = "", guess: Guess = None
    ) -> None:
        super().__init__(Question(f"{cell.strip()[:60]!r} {problem}", option, hint, guess))
        self.cell = cell


def located(where: str, problem: object) -> Refusal:
    """A problem, or the question that it raises, with its place in a file."""
    if isinstance(problem, Refusal):
        problem = problem.questions[0]
    question = problem if isinstance(problem, Question) else Question(str(problem))
    return Refusal(question._replace(problem=f"{where}{question.problem}"))


class Column(NamedTuple):
    """A column's distinct cells, and each row's place among them. Each text then needs reading only once."""

    distinct: list[str]
    codes: Ints

    @classmethod
    def of(cls, cells: Iterable[str]) -> "Column":
        places: defaultdict[str, int] = defaultdict(count().__next__)
        codes = np.fromiter(map(places.__getitem__, cells), np.int64)
        return cls(list(places), codes)

    def cell(self, row: int) -> str:
        return self.distinct[int(self.codes[row])]

    def cells(self) -> list[str]:
        return [self.distinct[code] for code in self.codes.tolist()]


class Slab(NamedTuple):
    """Some rows of a table, with each row's line number."""

    lines: Ints
    columns: list[Column]
