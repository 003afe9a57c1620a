"""Finds and opens the store that a command works on."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from airquilt.cli.terminal import at_terminal, confirm, say
from airquilt_agent.protocol.errors import InputError

if TYPE_CHECKING:
    from airquilt.store import Store

Callback = Callable[..., None]

DATABASE = "airquilt.database"
SHORTEST_MISSPELT = 4

_folder_option = click.option(
    "--data",
    type=click.Path(file_okay=False, path_type=Path),
    default="airquilt-data",
    envvar="AIRQUILT_DATA",
    metavar="DIR",
    help="The coordinator's folder. Default: $AIRQUILT_DATA, or airquilt-data.",
)
_database_option = click.option(
    "--database",
    envvar="AIRQUILT_DATABASE",
    metavar="URL",
    expose_value=False,
    callback=lambda context, _, url: url and context.meta.update({DATABASE: url}),
    help="A postgresql:// URL. Default: $AIRQUILT_DATABASE, or the folder's own store.",
)


def data_option(command: Callback) -> Callback:
    """--data, which the command receives, and --database, which `opened` looks up."""
    return _folder_option(_database_option(command))


def given_database() -> str | None:
    context = click.get_current_context(silent=True)
    return context.meta.get(DATABASE) if context else None


def holds_store(folder: Path) -> bool:
    from airquilt.store.sqlite import ADDRESS_NAME, DATABASE_NAME

    return any(os.access(folder / name, os.F_OK) for name in (DATABASE_NAME, ADDRESS_NAME))


def mind_a_new_store(data: Path) -> None:
    """Say that --data is about to get a new store. If it looks misspelt, ask a person, or stop a script."""
    context = click.get_current_context(silent=True)
    if not context or context.params.get("data") != data or given_database() or holds_store(data):
        return
    news = (
        f"{data} {'holds no store' if data.exists() else 'is a new folder'}, so a new network starts there."
    )
    stores = [folder.name for folder in data.parent.glob("*") if holds_store(folder)]
    meant = next((name for name in stores if _one_slip_apart(data.name, name)), None)
    if meant and not (data.exists() or at_terminal()):
        raise click.ClickException(
            f"there is no folder {data}, but there is a store in {data.parent / meant}; "
            "correct --data or, to start a new network, make the folder first"
        )
    if alike := get_close_matches(data.name, stores, 1):
        news += f" There is one in {data.parent / alike[0]} already."
        confirm(news, yes=context.params.get("yes") or not at_terminal())
    else:
        say(f"{news} If you have one elsewhere, name its folder with --data.")


def _one_slip_apart(typed: str, known: str) -> bool:
    """By one wrong, missing or extra letter, or two swapped. Numbers and lone letters differ on purpose."""
    a, b = (re.sub(r"\d+|(^|[^a-z])[a-z](?![a-z])", "", name.lower()) for name in (typed, known))
    if (
        a == b
        or max(len(a), len(b)) < SHORTEST_MISSPELT
        or re.findall(r"\d+", typed) != re.findall(r"\d+", known)
    ):
        return False
    while a[:1] == b[:1]:
        a, b = a[1:], b[1:]
    return a[1:] in (b, b[1:]) or a in (b[1:], b[1::-1] + b[2:])


@contextmanager
def opened(data: Path, *, create: bool = False) -> Iterator["Store"]:
    from airquilt.store.database import DATABASE_ERRORS, Store

    if create:
        mind_a_new_store(data)
    try:
        with Store(data, create=create, database=given_database()) as store:
            store.author = f"{_account()} (command)"
            yield store
    except InputError:
        raise
    except DATABASE_ERRORS as error:
        raise click.ClickException(f"the store in {data} failed ({error}); check its disk") from None


def _account() -> str:
    """Under sudo, the person who ran that."""
    return next(filter(None, map(os.environ.get, ("SUDO_USER", "USER", "LOGNAME"))), "operator")


def with_store(command: Callback) -> Callback:
    """Give a command the existing store that --data names."""

    @data_option
    @wraps(command)
    def with_opened(data: Path, **options: Any) -> None:
        with opened(data) as store:
            command(store=store, **options)

    return with_opened
