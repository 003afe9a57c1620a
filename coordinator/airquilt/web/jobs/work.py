"""The jobs that are more than one service's own work, or that wrap its answer."""

from collections.abc import Callable
from pathlib import Path
from typing import TypedDict

from airquilt.formats import binary
from airquilt.services import exports, land_use
from airquilt.services.evaluation import EvaluationRow, evaluation_rows
from airquilt.services.history.answers import Say
from airquilt.services.typed_times import network_zone
from airquilt.store import Store
from airquilt_agent.protocol.errors import InputError


class Evaluated(TypedDict):
    rows: list[EvaluationRow]


class LandUseTaken(TypedDict):
    summary: str


def evaluate(store: Store, quantities: list[str], say: Say) -> Evaluated:
    return {"rows": evaluation_rows(store, quantities, say)}


def take_land_use(store: Store, file: Path, committing: Callable[[], None]) -> LandUseTaken:
    return {"summary": land_use.take_land_use(store, file, committing)}


def prepare_export(store: Store, what: str, asked: exports.ExportRequest, must_match: bool, say: Say) -> None:
    say("Bringing flags and results up to date.")
    exports.prepare(store, what, asked, say)
    if (reason := exports.export_or_reason(store, what, asked)[1]) and must_match:
        raise InputError(reason)


def write_export(store: Store, what: str, asked: exports.ExportRequest, style: str, path: Path) -> None:
    table, reason = exports.export_or_reason(store, what, asked)
    if reason:
        raise InputError(reason)
    binary.write(table, style, path, network_zone(store))
