"""A row of a table is defined once, as a TypedDict. The API, the commands and the exports all follow it."""


def columns_of(row: type) -> list[str]:
    return list(row.__annotations__)
