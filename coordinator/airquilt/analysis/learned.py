"""What an analysis learns from weeks of readings, kept so that the next hours need not learn it again."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar, cast

T = TypeVar("T")


class Learned:
    """An empty one is filled by the analysis that it is given to. Given again, it spares that analysis its fits.

    It suits only the same quantities and sites, so whoever keeps one says with `renew` what it rests on.
    """

    def __init__(self) -> None:
        self._kept: dict[Hashable, Any] = {}
        self._asked: Counter[Hashable] = Counter()
        self._basis: object = None

    def renew(self, *basis: object) -> "Learned":
        """Begin a run. All is forgotten, unless it was learned on an equal `basis`."""
        if basis != self._basis:
            self._kept, self._basis = {}, basis
        self._asked.clear()
        return self

    def get(self, name: Hashable) -> Any:
        return self._kept.get(name)

    def keep(self, name: Hashable, lesson: object) -> None:
        """For one that the first run finds on its way. Later runs do not replace it."""
        self._kept.setdefault(name, lesson)

    def once(self, name: Hashable, learn: Callable[[], T]) -> T:
        """What `learn` gave the first time. A name that one run asks for several times has an answer for each."""
        self._asked[name] += 1
        if (key := (name, self._asked[name])) not in self._kept:
            self._kept[key] = learn()
        return cast(T, self._kept[key])

    def each(self, name: str, keys: Sequence[int], learn: Callable[[list[int]], Iterable[T]]) -> list[T]:
        """One lesson for each key. `learn` is given those keys that are new."""
        known: dict[int, T] = self._kept.setdefault(name, {})
        if new := [key for key in keys if key not in known]:
            known.update(zip(new, learn(new), strict=True))
        return [known[key] for key in keys]

    def part(self, name: Hashable) -> "Learned":
        """That of one step, ready for a new run of it."""
        part: Learned = self._kept.setdefault(name, Learned())
        part._asked.clear()
        return part

    def map(
        self,
        map_tasks: Callable[..., Iterable[Any]],
        work: Callable[..., T],
        names: Sequence[Hashable],
        *columns: Iterable[Any],
    ) -> Iterator[T]:
        """As `map_tasks(work, *columns)`, with each name's part as the first argument.

        A task may run in another process, so its part comes back with its result. Once the learning has been
        done, what is left is quicker here.
        """
        parts = [self.part(name) for name in names]
        done = (map if any(part._kept for part in parts) else map_tasks)(
            partial(_with_part, work), parts, *columns
        )
        for name, (part, result) in zip(names, done, strict=True):
            self._kept[name] = part
            yield result


def _with_part(work: Callable[..., T], part: Learned, *row: Any) -> tuple[Learned, T]:
    return part, work(part, *row)
