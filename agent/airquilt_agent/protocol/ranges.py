"""Sets of sequence numbers, as sorted, separate, half-open (first, stop) pairs."""

from collections.abc import Iterable

Range = tuple[int, int]
Ranges = list[Range]


def union(*sets: Iterable[Range]) -> Ranges:
    """Also puts any pairs in order, so `union(pairs)` cleans what came from outside."""
    merged: Ranges = []
    for first, stop in sorted((first, stop) for pairs in sets for first, stop in pairs if first < stop):
        if merged and first <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(merged[-1][1], stop))
        else:
            merged.append((first, stop))
    return merged


def difference(ranges: Ranges, removed: Ranges) -> Ranges:
    left: Ranges = []
    cut = 0
    for first, stop in ranges:
        while cut < len(removed) and removed[cut][0] < stop:
            cut_first, cut_stop = removed[cut]
            if first < cut_first:
                left.append((first, cut_first))
            first = max(first, cut_stop)
            if cut_stop > stop:
                break
            cut += 1
        if first < stop:
            left.append((first, stop))
    return left


def add(held: Ranges, span: Range) -> tuple[Ranges, Ranges]:
    """All that is held afterwards, and what of that is new. `span` must not be empty."""
    if held and held[-1][1] == span[0]:  # As nearly always.
        return [*held[:-1], (held[-1][0], span[1])], [span]
    return union(held, [span]), difference([span], held)


def intersection(a: Ranges, b: Ranges) -> Ranges:
    return difference(a, difference(a, b))


def size(ranges: Ranges) -> int:
    return sum(stop - first for first, stop in ranges)
