"""Group commit for devices: messages that come together share one commit, and are answered only after it."""

import logging
import queue
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Generic, Protocol, TypeVar

from airquilt.store import Store
from airquilt.store.database import STORAGE_ERRORS

log = logging.getLogger(__name__)

LINGER_S = 0.003  # While messages come together, a group waits this long for more: a commit costs ten.
MAX_GROUP = 1000
MAX_WAITING_BYTES, OVERHEAD_BYTES = 100_000_000, 2000
WAIT_S = 0.25
IDLE_TURNS = 240  # A committer's thread and its connection end after so many empty groups.
RETRY_S = 1.0


class _HasBody(Protocol):
    @property
    def body(self) -> bytes: ...


Message = TypeVar("Message", bound=_HasBody)
Answer = TypeVar("Answer")


class Inbox(Generic[Message, Answer]):
    """Messages on their way from the network. One that finds no room is answered `unavailable` at once."""

    def __init__(self, unavailable: Answer) -> None:
        self.unavailable = unavailable
        self._waiting: queue.SimpleQueue[tuple[Message, Future[Answer]]] = queue.SimpleQueue()
        self._group: list[tuple[Message, Future[Answer]]] = []
        self._lock, self._bytes, self._busy = threading.Lock(), 0, False

    def submit(self, message: Message) -> Future[Answer]:
        answer: Future[Answer] = Future()
        answer.set_running_or_notify_cancel()  # A sender that hangs up does not take its message back.
        with self._lock:
            if self._bytes < MAX_WAITING_BYTES:
                self._bytes += len(message.body) + OVERHEAD_BYTES
                self._waiting.put((message, answer))
                return answer
        answer.set_result(self.unavailable)
        return answer

    def group(self) -> list[Message]:
        """Return the next messages, or none after a short wait. They stay the same until they are answered."""
        if not self._group:
            with suppress(queue.Empty):
                self._group.append(self._waiting.get(timeout=WAIT_S))
                time.sleep(LINGER_S * self._busy)
                while len(self._group) < MAX_GROUP:
                    self._group.append(self._waiting.get_nowait())
            self._busy = len(self._group) > 1
        return [message for message, _ in self._group]

    def answer(self, answers: Sequence[Answer]) -> None:
        group, self._group = self._group, []
        with self._lock:
            self._bytes -= sum(len(message.body) + OVERHEAD_BYTES for message, _ in group)
        for (_, future), answer in zip(group, answers, strict=True):
            future.set_result(answer)


class Committer(Inbox[Message, Answer]):
    """An inbox with a thread of its own, which runs while there are messages.

    While the store cannot be written, a `patient` one keeps its messages, and any other answers `unavailable`.
    """

    def __init__(
        self,
        folder: Path,
        handler_for: Callable[[Store], Callable[[Sequence[Message]], Sequence[Answer]]],
        unavailable: Answer,
        *,
        patient: bool = False,
    ) -> None:
        super().__init__(unavailable)
        self._folder, self._handler_for, self._patient = folder, handler_for, patient
        self._running = False

    def submit(self, message: Message) -> Future[Answer]:
        answer = super().submit(message)
        with self._lock:
            if not self._running:
                threading.Thread(target=self._keep_committing, daemon=True).start()
                self._running = True
        return answer

    def _keep_committing(self) -> None:
        store, handle, idle = None, None, 0
        with ExitStack() as stack:
            while True:
                group = self.group()
                try:
                    store = store or stack.enter_context(Store(self._folder))
                    handle = handle or self._handler_for(store)
                    answers = handle(group)
                except Exception as error:  # Whatever it is, each sender must get an answer.
                    if group:
                        log.error("cannot store what devices send (%s: %s)", type(error).__name__, error)
                    if self._patient and isinstance(error, STORAGE_ERRORS):
                        time.sleep(RETRY_S)
                        continue
                    answers = [self.unavailable] * len(group)
                self.answer(answers)
                idle = 0 if group else idle + 1
                with self._lock:
                    if idle > IDLE_TURNS and self._waiting.empty():
                        self._running = False
                        return
