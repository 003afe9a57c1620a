"""Commands for correction and calibration."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from airquilt.cli.commands import airquilt, quantities_option
from airquilt.cli.stores import opened
from airquilt.cli.terminal import as_row, asking, say, show_rows
from airquilt.core.times import now_ms

if TYPE_CHECKING:
    from airquilt.services.calibration.colocation import Trials
    from airquilt.store import Store


@airquilt.command()
@click.argument("nodes", nargs=-1)
@click.option("--model", metavar="NAME", help="Every node with this sensor model, in place of NODES.")
@click.option("--reference", metavar="STATION", help="The instrument that the nodes stood beside.")
@click.option("--from", "start", metavar="TIME", help="The co-location's start.")
@click.option("--to", "end", metavar="TIME", help="Its end.")
@quantities_option(help="Default: all that both have.")
@click.option("--apply", is_flag=True, help="Apply the fit. Without this it is only reported.")
@click.option("--gain", type=float, help="By hand: multiply by this.")
@click.option("--offset", type=float, help="By hand: then add this, in the unit of analysis.")
@click.option("--signal", metavar="NAME", help="By hand: start from this signal, such as no2_raw.")
@click.option("--epa-humidity", is_flag=True, help="Apply the EPA's formula for a Plantower's PM2.5.")
@click.option(
    "--since", metavar="TIME", help="Correct readings from then. Default: the co-location's start, or all."
)
def calibrate(data: Path, epa_humidity: bool, style: str, **options: Any) -> None:
    """Fit NODES to a reference, or correct them by hand. Raw readings never change."""
    from airquilt.services.calibration import by_hand, colocation

    given = {name: value for name, value in options.items() if value is not None}
    manual, quantities = bool({"gain", "offset"} & given.keys()), given["quantities"]
    if not given["nodes"] and "model" not in given:
        raise click.UsageError("name one or more nodes, or a --model")
    if ("reference" in given) + manual + epa_humidity != 1:
        raise click.UsageError("give one of --reference, --gain or --offset, and --epa-humidity")
    if "reference" not in given and {"start", "end"} & given.keys():
        raise click.UsageError("--from and --to are a co-location's; start this correction with --since")
    if ("signal" in given and not manual) or (epa_humidity and set(quantities) - {"pm25"}):
        raise click.UsageError("--signal goes with --gain or --offset, and --epa-humidity is for pm25 alone")
    if manual and len(quantities) != 1:
        raise click.UsageError("name the one --quantity that the gain and offset are for")
    with opened(data) as store:
        if "reference" in given:
            _report(asking(colocation.colocate, store, **given), style, given["apply"])
            return
        if manual:
            applied = asking(by_hand.apply_by_hand, store, quantity=quantities[0], **given)
        else:
            applied = asking(by_hand.apply_formula, store, **given)
    for number in applied["numbers"]:
        _say_applied(applied["quantity"], number)
    say(*applied["notes"])


def _report(found: "Trials", style: str, applying: bool) -> None:
    from airquilt.services.calibration.colocation import MetricRow

    trials = found["trials"]
    if rows := [row for trial in trials for row in trial["metrics"]]:
        say("On held-out days, against the US EPA's targets for sensors:")
        show_rows(MetricRow, rows, style)
    say(*dict.fromkeys(f"Warning: {warning}" for trial in trials for warning in trial["warnings"]))
    for trial in trials:
        if trial["refusal"]:
            say(f"{trial['node']}'s {trial['quantity']} is refused: {trial['refusal']}")
        elif trial["applied"]:
            _say_applied(trial["quantity"], trial["applied"])
    say(*found["notes"])
    if all(trial["refusal"] for trial in trials):
        raise SystemExit(1)
    if not applying:
        say("Nothing has been applied; add --apply for that.")


def _say_applied(quantity: str, number: int) -> None:
    say(
        f"Calibration {number} of {quantity} is applied; `airquilt calibrations --undo {number}` takes it back."
    )


@airquilt.command()
@click.option("--undo", type=int, metavar="N", help="Take a calibration back.")
def calibrations(store: "Store", undo: int | None, style: str) -> None:
    """List the calibrations that have been applied."""
    from airquilt.services.calibration.records import CalibrationRow, calibration_rows
    from airquilt.store.overlays import undo_calibration

    if undo is not None:
        undo_calibration(store, undo, now_ms=now_ms())
    show_rows(CalibrationRow, calibration_rows(store), style, empty="No calibration has been applied.")


@airquilt.command()
@click.option("--drifted", is_flag=True, help="List the nodes that read unlike others of their model.")
def corrections(store: "Store", drifted: bool, style: str) -> None:
    """Show how each sensor model is corrected, with its error on held-out references."""
    from airquilt.quality.correction_report import Drifted
    from airquilt.services.analysis_input import catch_up
    from airquilt.services.calibration.network import ModelSummary, network_correction

    catch_up(store)
    found = network_correction(store)
    if drifted:
        show_rows(Drifted, [*map(as_row, found["drifted"])], style, empty="No node has drifted.")
        return
    empty = "No uncalibrated outdoor sensor has measured a pollutant lately."
    show_rows(ModelSummary, found["models"], style, empty=empty)
    if found["advice"]:
        say(f"Some sensors are uncorrected. {found['advice']}")


@airquilt.command("sensor-model")
@click.argument("to", metavar="MODEL")
@click.argument("nodes", nargs=-1)
@click.option(
    "--instead-of", "model", metavar="MODEL", help="Every node that has this one now, as `unknown`."
)
@click.option("--channel", metavar="NAME", help="Needed where a node has several models.")
def sensor_model(store: "Store", **options: Any) -> None:
    """Say that NODES have sensors of this MODEL. Each model is corrected by itself."""
    from airquilt.services.calibration.catching_up import catch_up_corrections
    from airquilt.services.calibration.choosing import change_model

    names = asking(change_model, store, **options)
    say(f"The sensor model is set for {names[0] if len(names) == 1 else f'{len(names):,} nodes'}.")
    catch_up_corrections(store, say)
