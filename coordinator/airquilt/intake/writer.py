"""The one writer for readings that come from neither an agent nor a file.

Such senders number nothing, so a value is known by its node, channel, quantity and start.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from airquilt.core.times import FUTURE_SLACK_MS, HOUR_MS
from airquilt.store import Store, arrivals, clock, repeats, revisions
from airquilt.store.arrivals import Arrival
from airquilt.store.repeats import Key
from airquilt.store.staleness import changed
from airquilt_agent.protocol.errors import InputError
from airquilt_agent.protocol.quantities import Label

NO_STREAM = 0


class Reading(NamedTuple):
    """`values` are in the sender's own units, and NaN is missing. `model` is the sensor's, where known.

    One that is not `dated`, or starts in the future, is kept but not analysed.
    """

    node: int
    channel: str
    start_ms: int
    period_ms: int
    values: Mapping[Label, float]
    model: str = ""
    dated: bool = True


class Written(NamedTuple):
    """Counts of values."""

    new: int
    repeated: int
    revised: int


class _Value(NamedTuple):
    label: Label
    number: float
    period_ms: int


def write(
    store: Store, readings: Iterable[Reading], *, revise: bool = False, now_ms: int | None = None
) -> Written:
    """Commit what is new, of any age and in any order. Without `now_ms`, a clock that is in doubt is refused.

    A value that differs from the stored one is dropped. With `revise` it takes its place, and NaN withdraws it;
    that cannot be part of a transaction of the caller's.
    """
    readings, now_ms = list(readings), now_ms or _believed_ms(store)
    with store.writing():
        channels = repeats.open_channels(store, {(r.node, r.channel): r.model for r in readings if r.values})
        values: dict[Key, _Value] = {}
        # Of two values in one call, the later is the revision of the earlier.
        for reading in reversed(readings) if revise else readings:
            dated = reading.dated and reading.start_ms <= now_ms + FUTURE_SLACK_MS
            for label, number in reading.values.items():
                if revise or math.isfinite(number):
                    key = Key(channels[reading[:2]].id, reading.start_ms, label.quantity, dated)
                    values.setdefault(key, _Value(label, number, reading.period_ms))
        # Most readings are the newest of their channel, and need no search.
        latest_ms = dict(channels.values())
        late = [
            key for key in values if not key.dated or key.start_ms <= (latest_ms[key.channel] or -math.inf)
        ]
        stored = repeats.look_up(store, late)
        differing = {key for key, held in stored.values.items() if held != values[key][:2]} - stored.thinned
        revised = {key: values[key] for key in differing if revise}
        new = {
            key: value
            for key, value in values.items()
            if key not in stored.values and key not in stored.thinned
        }
        added = _add(store, channels, new, now_ms)
    if revised:
        with revisions.rewriting(store, {key.channel for key in revised}):
            revisions.withdraw(store, revised)
            _add(store, channels, revised, now_ms)
    given = sum(math.isfinite(number) for reading in readings for number in reading.values.values())
    replaced = sum(math.isfinite(value.number) for value in revised.values())
    return Written(added, given - added - replaced, len(revised))


def _believed_ms(store: Store) -> int:
    record = clock.check(store)
    if record.doubt:
        raise InputError(f"the coordinator's clock is in doubt, as {record.doubt}; see `airquilt clock`")
    return record.checked.wall_ms


def _add(
    store: Store,
    channels: Mapping[repeats.ChannelName, repeats.Channel],
    values: Mapping[Key, _Value],
    now_ms: int,
) -> int:
    """Returns how many of the values are numbers."""
    readings: defaultdict[tuple[int, bool, int, int], dict[str, float]] = defaultdict(dict)
    for key, (label, number, period_ms) in values.items():
        if math.isfinite(number):
            readings[key.channel, key.dated, key.start_ms, period_ms][str(label)] = number
    if not readings:
        return 0
    rows: defaultdict[tuple[int, tuple[str, ...], bool], list[tuple[float, ...]]] = defaultdict(list)
    for (channel, dated, start_ms, period_ms), numbers in readings.items():
        rows[channel, tuple(numbers), dated].append((start_ms, period_ms, NO_STREAM, *numbers.values()))
    names = {channel.id: name for name, channel in channels.items()}
    newest_ms = dict(sorted((channel, start_ms) for channel, _, start_ms, _ in readings))
    behind = [c.id for c in channels.values() if newest_ms.get(c.id, math.inf) <= (c.latest_ms or -math.inf)]
    with repeats.keeping_latest(store, behind):
        found = [
            Arrival(*names[channel], labels, dated, some) for (channel, labels, dated), some in rows.items()
        ]
        arrivals.add(store, found, now_ms=now_ms)
    arrivals.count_traffic(store, messages=0, readings=len(readings), lag_s=None)
    if min(start_ms for _, _, start_ms, _ in readings) < now_ms - now_ms % HOUR_MS:
        changed(store)  # An hour that may have been analysed has changed.
    return sum(map(len, readings.values()))
