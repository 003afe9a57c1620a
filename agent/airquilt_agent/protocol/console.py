"""What airquilt's command lines share: plain errors, quiet logs and a clean stop."""

import logging
import signal
import threading
from typing import Any

import click

from airquilt_agent.protocol.drivers import find_driver
from airquilt_agent.protocol.errors import InputError

REPEAT_AFTER_S = 600  # A fault that lasts must not wear out the card with log lines.
MAX_REMEMBERED = 500


def _flag(option: str) -> str:
    """A flag takes one pair at a time, and leaves out the unit."""
    return "--" + {"units": "unit", "columns": "column"}.get(option, option).removesuffix("_s").replace(
        "_", "-"
    )


class PlainErrors(click.Group):
    """Shows the user's mistakes, and what the system refuses, without a traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            raise click.ClickException(error.text(_flag)) from None
        except ModuleNotFoundError as error:
            raise click.ClickException(
                f"this command needs {error.name}, which comes with the coordinator extra; "
                "in the airquilt folder, run: pip install '.[coordinator]'"
            ) from None
        except BrokenPipeError:
            raise
        except OSError as error:
            where = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{where}{error.strerror or error}") from None


def board_table(text: str) -> dict[str, str]:
    """A `--board` option as its table in a node's file. An unknown driver is refused."""
    driver, _, port = text.partition(":")
    if not driver or not port:
        raise InputError(f"--board {text} must be DRIVER:PORT, such as json:/dev/ttyUSB0")
    find_driver(driver)
    return {"driver": driver, "port": port}


class NoRepeats(logging.Filter):
    def __init__(self) -> None:
        super().__init__()
        self._said_s: dict[str, float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        text = record.getMessage()
        if text in self._said_s and abs(record.created - self._said_s[text]) < REPEAT_AFTER_S:
            return False
        if len(self._said_s) >= MAX_REMEMBERED:
            self._said_s.clear()
        self._said_s[text] = record.created
        return True


def start_logging(level: int = logging.INFO) -> None:
    handler = logging.StreamHandler()
    handler.addFilter(NoRepeats())
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S", level=level, handlers=[handler])


def stop_on_signals() -> threading.Event:
    """An event that Ctrl-C, SIGTERM or a closed terminal sets."""
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # Honour nohup.
            # From a thread, since the interrupted code may be holding the event's own lock.
            signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    return stop
