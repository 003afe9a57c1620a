"""Tells the columns of units and quality marks, which speak of a whole row or of one column beside them."""

from collections.abc import Collection

from airquilt.formats.aliases import bare, unit_for, words
from airquilt.formats.headings import Head, is_number, names_in
from airquilt.formats.layout import Layout
from airquilt.formats.marks import MARKS, is_verdict

COMPANIONS = ("unit", *MARKS)
MOST_WORDS = 12  # Of a heading that names another column.
MOST_STATUS_CODES = 4  # More numbers than this under `status` or `quality` are a measure of something.


def named_after(head: Head, layout: Layout, column: int, others: list[int]) -> tuple[str, int | None] | None:
    """The role of a heading such as `pm25_qc_flag` or `flag_pm25`, and which of the `others` it speaks of."""
    parts = words(head.headings[column]).split()[:MOST_WORDS]
    halves = [(" ".join(parts[:at]), " ".join(parts[at:])) for at in range(1, len(parts))]
    for name, rest in (*halves, *(half[::-1] for half in halves)):
        for role in COMPANIONS:
            if rest.replace(" ", "") in names_in(layout.roles[role]):
                owner = next((at for at in others if words(bare(head.headings[at])) == name), None)
                if owner is not None or (role == "unit" and parts[-1] == rest):
                    return role, owner
    return None


def by_cells(head: Head, column: int, taken: Collection[str], *, units: bool) -> str:
    """The role that a column's cells show, or "". Other columns have the roles that are `taken`."""
    cells = set() if head.is_numeric(column) else {*head.filled(column)}
    if any(map(is_verdict, cells)):
        return "quality" if "status" in taken else "status"
    return "unit" if units and "unit" not in taken and any(len(c) > 2 and unit_for(c) for c in cells) else ""


def is_coded(head: Head, column: int) -> bool:
    marks = {*head.filled(column)}
    return 1 < len(marks) <= MOST_STATUS_CODES and all(map(is_number, marks))
