"""A row or an answer is defined once, as a TypedDict, which the API, the commands and the exports all follow."""

from typing import TypedDict

Numbers = list[float | None]
From = TypedDict("From", {"from": str})
Span = TypedDict("Span", {"from": str | None, "to": str | None})


def columns_of(row: type) -> list[str]:
    return list(row.__annotations__)
