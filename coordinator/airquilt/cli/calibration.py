"""Commands for calibration."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from airquilt.cli.common import data_option, format_option, opened, quantity_names, say, show_rows, time_ms
from airquilt.core.rows import columns_of
from airquilt.core.times import ALWAYS_MS, FOREVER_MS, now_ms

if TYPE_CHECKING:
    from airquilt.services.calibration import Trial
    from airquilt.store import Store


@click.command()
@click.argument("node")
@click.option("--reference", metavar="STATION", help="The instrument that the node stood beside.")
@click.option("--from", "start", metavar="TIME", help="The co-location's start.")
@click.option("--to", "end", metavar="TIME", help="Its end.")
@click.option(
    "--quantity", "quantities", multiple=True, callback=quantity_names, help="Default: all that both have."
)
@click.option("--apply", "applying", is_flag=True, help="Apply the fit. Without this it is only reported.")
@click.option("--gain", type=float, help="By hand: multiply by this.")
@click.option("--offset", type=float, help="By hand: then add this, in the unit of analysis.")
@click.option("--signal", metavar="NAME", help="By hand: start from this signal, such as no2_raw.")
@click.option("--epa-humidity", is_flag=True, help="Apply the EPA's correction for a Plantower's PM2.5.")
@click.option(
    "--since", metavar="TIME", help="Correct readings from then. Default: the co-location's start, or all."
)
@data_option
@format_option
def calibrate(
    node: str,
    reference: str | None,
    start: str | None,
    end: str | None,
    quantities: list[str],
    applying: bool,
    gain: float | None,
    offset: float | None,
    signal: str | None,
    epa_humidity: bool,
    since: str | None,
    data: Path,
    style: str,
) -> None:
    """Fit a node to a reference, or correct it by hand. Raw readings never change."""
    from airquilt.analysis.calibration import GainOffset, PlantowerHumidity
    from airquilt.services import calibration

    by_hand = gain is not None or offset is not None
    if bool(reference) + by_hand + epa_humidity != 1:
        raise click.UsageError("give one of --reference, --gain or --offset, and --epa-humidity")
    if not reference and (start or end):
        raise click.UsageError("--from and --to are a co-location's; start this correction with --since")
    if (signal and not by_hand) or (epa_humidity and set(quantities) - {"pm25"}):
        raise click.UsageError("--signal goes with --gain or --offset, and --epa-humidity is for pm25 alone")
    if by_hand and len(quantities) != 1:
        raise click.UsageError("name the one --quantity that the gain and offset are for")
    with opened(data) as store:
        since_ms = None if since is None else time_ms(store, since, 0)
        if reference:
            period = time_ms(store, start, ALWAYS_MS), time_ms(store, end, FOREVER_MS)
            trials = calibration.try_colocation(store, node, reference, *period, quantities)
            _report(store, trials, style, applying, since_ms)
            return
        gain, offset = 1.0 if gain is None else gain, offset or 0.0
        correction = GainOffset(quantities[0], gain, offset, signal) if by_hand else PlantowerHumidity()
        _say_applied(
            correction.quantity, calibration.apply_correction(store, node, correction, since_ms=since_ms)
        )


def _report(store: "Store", trials: list["Trial"], style: str, applying: bool, since_ms: int | None) -> None:
    from airquilt.services.calibration import MetricRow, apply_trial

    if rows := [row for trial in trials for row in trial.metric_rows()]:
        say("On held-out days, against the US EPA's targets for sensors:")
        show_rows(columns_of(MetricRow), rows, style)
    for trial in trials:
        if trial.refusal:
            say(f"{trial.quantity} is refused: {trial.refusal}")
        elif applying:
            _say_applied(trial.quantity, apply_trial(store, trial, since_ms=since_ms))
    if all(trial.refusal for trial in trials):
        raise SystemExit(1)
    if not applying:
        say("Nothing has been applied; add --apply for that.")


def _say_applied(quantity: str, number: int) -> None:
    say(
        f"Calibration {number} of {quantity} is applied; `airquilt calibrations --undo {number}` takes it back."
    )


@click.command()
@click.option("--undo", type=int, metavar="N", help="Take a calibration back.")
@data_option
@format_option
def calibrations(undo: int | None, data: Path, style: str) -> None:
    """List the calibrations that have been applied."""
    from airquilt.services.calibration import CalibrationRow, calibration_rows
    from airquilt.store.overlays import undo_calibration

    with opened(data) as store:
        if undo is not None:
            undo_calibration(store, undo, now_ms=now_ms())
        show_rows(
            columns_of(CalibrationRow),
            calibration_rows(store),
            style,
            empty="No calibration has been applied.",
        )


COMMANDS = (calibrate, calibrations)
