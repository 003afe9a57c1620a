"""A file's own quality marks: which say that a value is invalid, and which leave that open."""

import re
from collections.abc import Iterable

from airquilt.core.questions import Question
from airquilt.formats.aliases import words
from airquilt.formats.layout import Facts
from airquilt.formats.numbers import is_missing, whole

MARKS = ("validity", "quality", "status")
YES = ("yes", "y", "true", "t", "1", "ja", "oui", "si", "sí", "wahr", "vrai", "verdadero")
MOST_LISTED = 10

_NOT_VALID = r"(?:in|not |no |non |nao )valid[aeo]?|ungultig|ongeldig|niewazn[ay]|无效|無效|無効"
_INVALID = re.compile(
    rf"{_NOT_VALID}|(?:invalid|not valid\b|missing|err|fault|fail|calib|kalib|maint|suspect|reject|no data|"
    r"warm ?(?:ing )?up|fehler|wartung).*|cal|span|zero"
)
_VALID = re.compile(
    r"(?:(?:not |un)?(?:validated|verif|ratif)|valid|good|ok|pass|provis|prelim|normal|gultig|geldig).*|"
    r"有效|有効|v|p|r|0|false|none|"
)
_FALSE = re.compile(r"-\d+|0|n|no|false|f|nein|non|falsch|faux|falso")


def is_verdict(cell: str) -> bool:
    """Whether a cell is a quality mark under any heading."""
    return bool(re.fullmatch(rf"valid|{_NOT_VALID}", words(cell)))


class Marks:
    """Judges the marks of one table. Once any are listed as `invalid`, the unknown ones are valid."""

    def __init__(self, invalid: Iterable[str]) -> None:
        self._invalid = {mark.strip().casefold() for mark in invalid}
        self._seen: dict[str, None] = {}
        self.assumed_valid: dict[str, None] = {}

    def judge(self, facts: Facts) -> tuple[str, Question | None]:
        """Why the file itself says that a value is not to be used, or a question if its mark is unknown."""
        question, vouched = None, False
        for role in MARKS:
            if not (mark := whole(facts.get(role, "").replace("−", "-"))):
                continue
            folded, shown = mark.casefold(), repr(mark[:30])
            if len(self._seen) < MOST_LISTED:
                self._seen[shown] = None
            if (
                (folded in self._invalid and folded != "none")
                or _INVALID.fullmatch(words(mark))
                or (role == "validity" and _FALSE.fullmatch(folded))
                or (role != "status" and folded == "bad")
            ):
                return f"values marked {shown}", None
            vouched |= role == "validity" and (mark.isdigit() or folded in YES)
            if vouched or self._invalid or is_missing(mark) or _VALID.fullmatch(words(mark)):
                continue
            if role != "status" or folded == "bad":  # That may be said of the air.
                problem = f"the quality mark {shown} may mean that a value is invalid"
                question = Question(problem, "invalid", "with each mark that means so, or with 'none'", mark)
            elif len(self.assumed_valid) < MOST_LISTED:
                self.assumed_valid[shown] = None
        return "", question

    def with_all_seen(self, question: Question) -> Question:
        """One answer settles every mark, so its question must show them all."""
        if question.option != "invalid" or len(self._seen) < 2:
            return question
        return question._replace(problem=f"{question.problem} (the marks include {', '.join(self._seen)})")
