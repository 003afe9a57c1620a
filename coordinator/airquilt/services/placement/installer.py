"""What an installer takes along: a sheet to print, and waypoints."""

from typing import Literal

import jinja2

from airquilt.analysis.model import NotEnoughData
from airquilt.core.times import local_date
from airquilt.formats.gpx import Waypoint, as_gpx
from airquilt.services.requests import Ask
from airquilt.services.typed_times import network_zone
from airquilt.store import Store, results
from airquilt.store.results import Advice


class AskForInstaller(Ask):
    format: Literal["html", "gpx"] = "html"


def for_installer(store: Store, asked: AskForInstaller) -> str:
    """Return the advice in force as a web page that needs no network, or as GPX."""
    advice = results.latest_advice(store)
    if advice is None or not (advice.body["sites"] or advice.body["moves"]):
        raise NotEnoughData(f"no advice is in force: {results.waiting_for(store, 'advice')}")
    return _sheet(advice, network_zone(store)) if asked.format == "html" else _waypoints(advice)


def _sheet(advice: Advice, zone: str) -> str:
    template = jinja2.Environment(
        loader=jinja2.PackageLoader("airquilt.services", "placement"), autoescape=True
    ).get_template("sheet.html")
    return template.render(date=local_date(advice.made_ms, zone), **{"details": {}, **advice.body})


def _waypoints(advice: Advice) -> str:
    points = []
    for site in advice.body["sites"]:
        rank, details = site["rank"], advice.body.get("details", {}).get(site["site"])
        points.append(Waypoint(f"{rank} {site['site']}", site["lat"], site["lon"], site["reason"]))
        points += [
            Waypoint(
                f"{rank}{letter} {each['site']}", each["lat"], each["lon"], f"Does as well as site {rank}."
            )
            for letter, each in zip("abcdefgh", details["alternatives"] if details else (), strict=False)
        ]
    points += [
        Waypoint(f"Move {move['node']} to {move['site']}", move["lat"], move["lon"], move["reason"])
        for move in advice.body["moves"]
    ]
    return as_gpx(points)
