"""Runs one feed: a poll whenever one is due, and between polls the history that is missing, newest first.

What is missing follows from what has been covered, so a first start, an outage and a restart are one case.
"""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from airquilt.core.feeds import Sensor, Station
from airquilt.core.periods import Period
from airquilt.core.times import DAY_MS, FUTURE_SLACK_MS, HOUR_MS, iso
from airquilt.intake import writer
from airquilt.intake.feeds import stations
from airquilt.intake.feeds.client import Client, FeedError
from airquilt.intake.feeds.declaration import MINUTE_MS, Feed, Found, Measured
from airquilt.store import Store, feeds, weather
from airquilt.store.feeds import Followed, Subscription
from airquilt.store.weather import WeatherValue
from airquilt_agent.protocol import ranges
from airquilt_agent.protocol.errors import InputError

log = logging.getLogger(__name__)

FIRST_RETRY_MS, LAST_RETRY_MS = 15_000, 30 * MINUTE_MS
FAILURES_TO_PAUSE = 3  # Fewer in a row may be one sensor's trouble, which must not hold up the others.
MAX_GAPS = 1000
ASK_AGAIN_MS = 6 * HOUR_MS  # For history that may be late.


class Superseded(InputError):
    def __init__(self) -> None:
        super().__init__("the feed has just been changed or removed")


class _Piece(NamedTuple):
    station: Station
    sensor: Sensor
    period: Period


class Poller:
    def __init__(self, store: Store, feed: Feed, subscription: Subscription, client: Client) -> None:
        self._store, self._feed, self._client, self._subscription = store, feed, client, subscription
        self._settings, self.status = subscription.settings, subscription.status
        self._pieces: list[_Piece] | None = None  # The next is last.
        self._failed: Counter[Sensor] = Counter()
        self._awaited: dict[_Piece, int] = {}  # When to ask again.
        self._poll_failures = self._history_failures = self._history_due_ms = 0
        self._reread_day = 0

    def step(self) -> int:
        """Do what is due, if anything, and return when there may be more."""
        now_ms, status = self._client.clock.now_ms(), self.status
        if not status.tried_ms <= now_ms < status.next_ms:  # A clock may come back.
            self.poll()
            return now_ms
        if self._pieces is None:
            self._plan(now_ms)
        if not self._pieces:
            return status.next_ms
        if now_ms < self._history_due_ms:
            return min(self._history_due_ms, status.next_ms)
        self._fill(self._pieces.pop(), now_ms)
        return now_ms

    def poll(self) -> None:
        feed, status, now_ms = self._feed, self.status, self._client.clock.now_ms()
        if status.tried_ms <= now_ms < status.barred_until_ms:
            status.next_ms = max(status.next_ms, status.barred_until_ms)
            return
        status.tried_ms, status.next_ms = now_ms, now_ms + feed.every_ms
        try:
            if self._has_spent(self._settings.points, now_ms):
                message = f"{feed.title} has used its {self._settings.points:,} points for this month"
                raise FeedError(f"{message}; it waits for the next, or add it again with more", lasting=True)
            if not 0 <= now_ms - status.listed_ms < DAY_MS:
                self._list(now_ms)
            if feed.latest:
                known = [each.station for each in self._followed(now_ms)]
                covered = feed.latest.covers(self._client.clock.now_ms())
                if self._keep(feed.latest.fetch(self._client, self._settings.area, known), now_ms):
                    status.followed = ranges.union(status.followed, [covered])[-MAX_GAPS:]
        except FeedError as error:
            self._poll_failures += 1
            status.next_ms = now_ms + _pause_ms(error, self._poll_failures, now_ms, feed.every_ms)
            self._note_failure(error, now_ms)
            self._pieces = []  # A service that is down is not asked for history.
        else:
            self._poll_failures = 0
            self._plan(now_ms)
            if feed.latest or not self._pieces:
                self._note_success(now_ms)
        finally:
            self._save()

    def _list(self, now_ms: int) -> None:
        listed = stations.stations_within(self._feed, self._client, self._settings.area)
        with self._store.writing():
            self._check_current()
            stations.take_list(self._store, self._feed, self._settings, listed, now_ms)
        self.status.available = len(listed)
        # An empty list may be a passing fault of the service's.
        self.status.listed_ms = now_ms if listed else now_ms - DAY_MS + HOUR_MS

    def _followed(self, now_ms: int) -> list[Followed]:
        return stations.followed(self._store, self._feed, self._settings, now_ms)

    def _plan(self, now_ms: int) -> None:
        deep = self._reread_day != now_ms // DAY_MS
        self._reread_day, again_ms = now_ms // DAY_MS, now_ms - self._feed.revised_ms[deep]
        unfinished = {p.sensor: p.period.start_ms for p in self._pieces or () if self._feed.revised_ms[0]}
        followed = self._followed(now_ms)
        pieces = [
            _Piece(each.station, sensor, period)
            for each in followed
            for sensor in each.station.sensors
            for period in self._missing(each, sensor, min(again_ms, unfinished.get(sensor, now_ms)), now_ms)
        ]
        first = stations.nearest_to_references(
            self._store, self._settings.area, [f.station for f in followed]
        )

        def urgency(piece: _Piece) -> tuple[int, ...]:
            """Those that a poll cut short come early, or a long list's last sensors would never have their turn."""
            station, sensor, period = piece
            return -self._failed[sensor], station.id in first, period.end_ms, sensor in unfinished

        self._awaited = {piece: due_ms for piece, due_ms in self._awaited.items() if now_ms < due_ms}
        self._pieces = sorted((piece for piece in pieces if piece not in self._awaited), key=urgency)

    def _missing(self, each: Followed, sensor: Sensor, again_ms: int, now_ms: int) -> Iterator[Period]:
        history = self._feed.history
        step_ms = history.step_ms
        start_ms = (each.joined_ms - self._settings.days * DAY_MS) // step_ms * step_ms
        end_ms = (now_ms - history.lag_ms) // step_ms * step_ms
        covered = ranges.union(
            ranges.intersection(each.filled.get(sensor.id, []), [(start_ms, again_ms)]),
            ranges.intersection(self.status.followed, [(each.joined_ms, now_ms)]),
        )
        gaps = ranges.difference(ranges.union([(start_ms, end_ms)]), covered)
        for first_ms, stop_ms in ranges.union((a - a % step_ms, b + -b % step_ms) for a, b in gaps):
            for until_ms in range(stop_ms, first_ms, -history.span_ms):
                yield Period(max(first_ms, until_ms - history.span_ms), until_ms)

    def _fill(self, piece: _Piece, now_ms: int) -> None:
        feed, status = self._feed, self.status
        try:
            self._check_points_for_history(now_ms)
            found = self._keep(feed.history.fetch(self._client, *piece), now_ms)
        except FeedError as error:
            self._failed[piece.sensor] += 1
            self._history_failures += 1
            status.history_problem = str(error)
            if error.lasting or error.until_ms or self._history_failures >= FAILURES_TO_PAUSE:
                pauses = max(self._history_failures - FAILURES_TO_PAUSE, 0) + 1
                self._history_due_ms = now_ms + _pause_ms(error, pauses, now_ms, LAST_RETRY_MS)
                self._pieces = [piece, *(self._pieces or ())]
            # With no request for the latest values, history is how it follows.
            if not feed.latest and status.succeeded_ms < status.tried_ms:
                self._note_failure(error, now_ms)
        else:
            self._history_failures, self._failed[piece.sensor], status.history_problem = 0, 0, ""
            if found or now_ms >= piece.period.end_ms + feed.history.late_ms:
                with self._store.writing():
                    self._check_current()
                    feeds.mark_filled(self._store, feed.kind, piece.station.id, piece.sensor.id, piece.period)
            else:
                self._awaited[piece] = now_ms + ASK_AGAIN_MS
            if not feed.latest:
                self._note_success(now_ms)
        finally:
            self._save()

    def _check_points_for_history(self, now_ms: int) -> None:
        """It may take only what following, for the rest of the month, will not need."""
        left = 1 - (int(iso(now_ms)[8:10]) - 1) / 31
        allowed = self._settings.points * (1 - stations.FOLLOWING_SHARE * left)
        if self._has_spent(allowed, now_ms):
            raise FeedError(
                "history waits, since following needs the rest of this month's points", lasting=True
            )

    def _has_spent(self, points: float, now_ms: int) -> bool:
        feed = self._feed
        return bool(feed.points_per_station) and feeds.points_spent(self._store, feed.kind, now_ms) >= points

    def _keep(self, fetched: Iterable[Found], now_ms: int) -> bool:
        """Returns whether there was any value."""
        store, feed, found = self._store, self._feed, list(fetched)
        listed = [s for s in found if isinstance(s, Station) and self._settings.area.holds(s.lat, s.lon)]
        values = [value for value in found if isinstance(value, WeatherValue) and value.values]
        with store.writing():
            self._check_current()
            if listed:
                stations.join(store, feed, listed, now_ms)
            weather.save(store, values)
            nodes = feeds.linked_nodes(store, feed.kind)
        earliest_ms = self._settings.added_ms - (self._settings.days + 366) * DAY_MS
        latest_ms = self._client.clock.now_ms() + FUTURE_SLACK_MS
        readings = [
            writer.Reading(nodes[each.station][0], *each[1:])
            for each in found
            if isinstance(each, Measured)
            and each.station in nodes
            and earliest_ms < each.start_ms <= latest_ms
        ]
        if readings:
            writer.write(store, readings, revise=True, now_ms=now_ms)
        ends_ms = [each.start_ms + each.period_ms for each in readings]
        ends_ms += [value.hour * HOUR_MS for value in values if value.issued is None]
        self.status.newest_ms = min(max([self.status.newest_ms, *ends_ms]), latest_ms)
        return bool(ends_ms)

    def _check_current(self) -> None:
        if not feeds.is_current(self._store, self._subscription):
            raise Superseded

    def _note_success(self, now_ms: int) -> None:
        status = self.status
        if status.problem:
            log.info("%s answers again", self._feed.title)
        status.succeeded_ms, status.problem, status.lasting, status.failing_since_ms = now_ms, "", False, 0

    def _note_failure(self, error: FeedError, now_ms: int) -> None:
        status = self.status
        if not status.problem:
            log.warning("%s", error)
        status.problem, status.lasting, status.failed_ms = str(error), error.lasting, now_ms
        status.barred_until_ms = error.until_ms
        status.failing_since_ms = min(status.failing_since_ms or now_ms, now_ms)

    def _save(self) -> None:
        feeds.spend_points(self._store, self._feed.kind, self._client.points, self._client.clock.now_ms())
        self.status.waiting, self._client.points = len(self._pieces or ()), 0
        feeds.save_status(self._store, self._subscription)


def _pause_ms(error: FeedError, failures: int, now_ms: int, longest_ms: int) -> int:
    if error.lasting:
        return LAST_RETRY_MS
    return max(error.until_ms - now_ms, min(FIRST_RETRY_MS << min(failures - 1, 20), longest_ms))
