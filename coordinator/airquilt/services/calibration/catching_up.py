"""Brings the network's correction up to date after an import. Most need none, so this is light to load."""

from collections.abc import Callable

from airquilt.store import Store, glance


def catch_up_corrections(store: Store, say: Callable[[str], None] = lambda _: None) -> None:
    """Correct readings that came or went in bulk, so that even a reader that cannot write finds them so."""
    if glance.may_be_corrected(store):
        from airquilt.services.analysis_input import catch_up
        from airquilt.services.calibration.network import network_correction

        say("Correcting the sensors against the reference stations.")
        catch_up(store)
        for row in network_correction(store)["models"]:
            say(f"{row['quantity']} of {row['sensors']:,} sensors (model: {row['model']}) is {row['basis']}.")
