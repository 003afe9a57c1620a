"""What the public site consists of."""

import gzip
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
from flask import abort, current_app, g, render_template, request

from airquilt.core.times import iso, now_ms
from airquilt.formats.export import WRITERS, Table
from airquilt.services.feeds.listing import credits
from airquilt.services.maps.layers import STREETS
from airquilt.services.public import open_data, views
from airquilt.services.public.air import PublicAir, load_air
from airquilt.services.public.choices import LOGO
from airquilt.services.public.streets import sketch
from airquilt.services.public.surges import with_surges
from airquilt.services.public.texts import language_names, texts_in
from airquilt.services.public.warnings import public_warnings
from airquilt.store import Store, results
from airquilt.store.settings import load_settings

STATIC = Path(__file__).parents[1] / "static"
STATIC_FILES = {
    *(
        "icon.svg",
        "css/public.css",
        "css/streets.css",
        "vendor/leaflet/leaflet.css",
        "vendor/leaflet/leaflet.js",
    ),
    *("js/dom.js", *(f"js/map/{name}.js" for name in ("base", "cells", "labels", "search", "streets"))),
    *(f"js/public/{file.name}" for file in STATIC.glob("js/public/*.js")),
}
NO_STREETS = b'{"type": "FeatureCollection", "features": []}'
HTML, JSON, GEOJSON = "text/html; charset=utf-8", "application/json", "application/geo+json"
CSV, ATOM = "text/csv; charset=utf-8", "application/atom+xml; charset=utf-8"


class Contents:
    """All that is read from the store for the site. Nothing in it holds a private node's name or position."""

    def __init__(self, store: Store) -> None:
        with store.snapshot():
            self.settings = load_settings(store).for_browser(is_admin=False)
            self.air, self.credits = load_air(store), credits(store)
            self.latest = self.air and with_surges(store, self.air)
            self.warnings = public_warnings(store, self.settings, now_ms=now_ms())
            self.logo, self._streets = results.load_asset(store, LOGO), results.load_asset(store, STREETS)

    @property
    def credit(self) -> str:
        own = self.settings.public_credit or self.settings.public_name
        return "; ".join(filter(None, (own, *(each["text"] for each in self.credits))))

    def streets(self) -> bytes:
        return gzip.decompress(self._streets) if self._streets else NO_STREETS

    def published(self) -> PublicAir:
        return self.air or _lacking("waiting")


def _lacking(problem: str) -> Any:
    g.public_problem = problem
    abort(404)


def _page(template: str) -> Callable[[Contents, str], bytes]:
    def render(contents: Contents, language: str) -> bytes:
        settings, texts = contents.settings, texts_in(language)
        return render_template(
            f"public/{template}",
            language=language,
            languages=language_names(),
            t=texts,
            name=settings.public_name or texts["site"]["name"],
            contents=contents,
            address=(current_app.config["PUBLIC_URL"] or request.host_url).rstrip("/") + "/public",
            updated=max((each["updated"] for each in contents.warnings), default=iso(0)),
            for_scripts={"texts": texts, "credits": contents.credits}
            | settings.model_dump(include={"timezone", "tile_url", "tile_credit"}),
        ).encode()

    return render


def _of_air(view: Callable[[PublicAir], views.Summary]) -> Callable[[Contents, str], bytes]:
    def encode(contents: Contents, _language: str) -> bytes:
        standing = [warning for warning in contents.warnings if warning["standing"]]
        shown = view(contents.latest) if contents.latest else {"time": None}
        return msgspec.json.encode({**shown, "warnings": standing, "credit": contents.credit})

    return encode


def _table(style: str, table: Callable[[Contents], Table]) -> Callable[[Contents, str], bytes]:
    return lambda contents, _: "".join(WRITERS[style](table(contents))).encode()


def _newest_map(contents: Contents) -> Table:
    return open_data.newest_map(contents.published(), contents.credit)


MAKERS: dict[str, tuple[str, Callable[[Contents, str], bytes]]] = {
    "": (HTML, _page("page.html")),
    "widget": (HTML, _page("widget.html")),
    "warnings.atom": (ATOM, _page("warnings.xml")),
    "logo.png": ("image/png", lambda c, _: c.logo or _lacking("missing")),
    "summary.json": (JSON, _of_air(views.summary)),
    "map.json": (JSON, _of_air(views.public_map)),
    "week.json": (JSON, lambda c, _: msgspec.json.encode(views.week(c.published(), c.settings.timezone))),
    "streets.geojson": (GEOJSON, lambda c, _: c.streets()),
    "sketch.geojson": (GEOJSON, lambda c, _: msgspec.json.encode(sketch(json.loads(c.streets())))),
    "now.geojson": (GEOJSON, _table("geojson", _newest_map)),
    "now.csv": (CSV, _table("csv", _newest_map)),
    "days.csv": (
        CSV,
        _table("csv", lambda c: open_data.daily_highs(c.published(), c.settings.timezone, c.credit)),
    ),
    "hours.csv": (CSV, _table("csv", lambda c: open_data.named_hours(c.published(), c.credit))),
}
NAMES = {*MAKERS, *(f"static/{file}" for file in STATIC_FILES)}
WORDED = {"", "widget", "warnings.atom"}
OPEN_DATA = {"summary.json", "map.json", "now.geojson", "now.csv", "days.csv", "hours.csv", "warnings.atom"}
OF_PROBLEM_PAGES = {"static/css/public.css", "static/icon.svg"}  # Served whatever else is wrong.
