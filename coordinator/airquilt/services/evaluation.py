"""Compares every method on the operator's own network."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypedDict

from airquilt.analysis import entity_knn
from airquilt.analysis.evaluation import evaluate
from airquilt.analysis.model import NotEnoughData
from airquilt.analysis.stations import usable
from airquilt.core.executors import Mapper
from airquilt.formats.values import plain
from airquilt.services.analysis_input import catch_up, load_analysis_input
from airquilt.services.maps.estimation import mapped_quantities
from airquilt.services.trends import daily_series
from airquilt.store import Store
from airquilt_agent.protocol.quantities import POLLUTANTS, units_of


class EvaluationRow(TypedDict):
    """`coverage` and `cpu_seconds` are given for maps, and `near` and `far` for trends."""

    task: str
    quantity: str
    method: str
    rmse: float | None
    unit: str
    percent_below_baseline: float | None
    coverage: float | None
    near: float | None
    far: float | None
    cpu_seconds: float | None


def evaluation_rows(
    store: Store,
    quantities: Sequence[str] = (),
    say: Callable[[str], None] = lambda _: None,
    map_tasks: Mapper = map,
) -> list[EvaluationRow]:
    """The task `map` holds out stations, against IDW; `trend` holds out the future, against a site's own data.

    The default quantity is the most widely measured pollutant. `say` hears progress, and what was skipped.
    """
    rows: list[EvaluationRow] = []
    skipped: list[NotEnoughData] = []
    for task in (partial(_map_rows, map_tasks=map_tasks), _trend_rows):
        try:
            rows += task(store, quantities or sorted({row["quantity"] for row in rows}), say)
        except NotEnoughData as waiting:
            skipped.append(waiting)
    if not rows:
        raise NotEnoughData("; and ".join(dict.fromkeys(map(str, skipped))))
    for reason in skipped:
        say(f"One comparison is {reason}.")
    return rows


def _map_rows(
    store: Store, quantities: Sequence[str], say: Callable[[str], None], map_tasks: Mapper
) -> list[EvaluationRow]:
    cube, rows = load_analysis_input(store, map_tasks=map_tasks).cube, list[EvaluationRow]()
    stations = {quantity: int(usable(cube, quantity).sum()) for quantity in mapped_quantities(cube)}
    for quantity in quantities or _foremost(stations, "readings from several outdoor sites with a position"):
        say(f"Cross-validating maps of {quantity}.")
        for score in evaluate(cube, quantity, map_tasks=map_tasks):
            rows.append(row := _row("map", quantity, score.method, score.rmse, score.percent_below_idw))
            row["coverage"], row["cpu_seconds"] = plain(score.coverage, 3), plain(score.cpu_seconds, 2)
    return rows


def _trend_rows(store: Store, quantities: Sequence[str], say: Callable[[str], None]) -> list[EvaluationRow]:
    catch_up(store)
    daily, rows = daily_series(store), list[EvaluationRow]()
    stations = {quantity: len(series) for quantity, (series, _) in daily.items()}
    for quantity in quantities or _foremost(stations, "whole days of readings"):
        if quantity not in daily:
            raise NotEnoughData(f"waiting for whole days of {quantity}")
        say(f"Comparing entity-knn on the daily means of {quantity}.")
        scores = entity_knn.compare(*daily[quantity])
        for score in scores:
            below = 100 * (1 - score.rmse / (scores[0].rmse or float("nan")))
            rows.append(
                row := _row("trend", quantity, f"{score.method}, {score.clock} clock", score.rmse, below)
            )
            row["near"], row["far"] = plain(score.near, 4), plain(score.far, 4)
    return rows


def _row(task: str, quantity: str, method: str, rmse: float, percent_below: float) -> EvaluationRow:
    return {
        "task": task,
        "quantity": quantity,
        "method": method,
        "rmse": plain(rmse, 4),
        "unit": units_of(quantity)[0],
        "percent_below_baseline": plain(round(percent_below, 1)),
        "coverage": None,
        "near": None,
        "far": None,
        "cpu_seconds": None,
    }


def _foremost(stations: dict[str, int], awaited: str) -> list[str]:
    if not stations:
        raise NotEnoughData(f"waiting for {awaited}")
    return [
        max(stations, key=lambda quantity: (quantity in POLLUTANTS, stations[quantity], quantity == "pm25"))
    ]
