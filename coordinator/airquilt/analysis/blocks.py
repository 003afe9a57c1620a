"""Dividing work on a large array, so that its temporary copies stay small."""

BLOCK_VALUES = 200_000


def blocks(length: int, values_each: int, least: int = 1) -> list[slice]:
    """Cover an axis of `length` items, with at `least` so many in a block. An empty axis has one block too."""
    step = max(BLOCK_VALUES // max(values_each, 1), least)
    return [slice(start, start + step) for start in range(0, max(length, 1), step)]
