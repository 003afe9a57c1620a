"""Builds the Flask app."""

from functools import partial
from pathlib import Path
from typing import Any

from apiflask import APIFlask
from flask import Request, abort
from flask.json.provider import DefaultJSONProvider
from pydantic_core import from_json, to_json

from airquilt.web import access, health, pages, public
from airquilt.web.api import BLUEPRINTS
from airquilt.web.api.responses import as_shown, describe_operations
from airquilt.web.context import MAX_JSON_BYTES, close_store
from airquilt.web.errors import handle_errors
from airquilt.web.jobs.runner import Runner
from airquilt_agent.protocol.version import __version__

API = "/api/v1"
DESCRIPTION = (
    "Send `Authorization: Bearer TOKEN`, with a token from `airquilt token`. Times come out in UTC; "
    "one that goes in with no offset is in the network's zone. Long work answers 202 with a job to ask after."
)


class FastJSON(DefaultJSONProvider):
    """Several times faster than the standard library's, and it writes NaN as null."""

    def dumps(self, obj: Any, **_: Any) -> str:
        return to_json(obj, inf_nan_mode="null", fallback=as_shown).decode()

    def loads(self, s: str | bytes, **_: Any) -> Any:
        return from_json(s, allow_inf_nan=False)


class PlainRequest(Request):
    def on_json_loading_failed(self, e: ValueError | None) -> Any:
        """No body asks for the defaults."""
        if self.get_data():
            abort(400, f"the body is not JSON ({e}); check its quotes and brackets")
        return {}


def create_app(folder: Path, public_url: str | None = None) -> APIFlask:
    app = APIFlask(
        __name__, title="airquilt", version=__version__, spec_path=f"{API}/openapi.json", docs_path=None
    )
    app.json, app.request_class = FastJSON(app), PlainRequest
    app.config.update(
        FOLDER=folder,
        PUBLIC_URL=public_url or "",
        MAX_CONTENT_LENGTH=MAX_JSON_BYTES,
        DESCRIPTION=DESCRIPTION,
        AUTO_SERVERS=False,
        AUTO_OPERATION_ID=True,
        SECURITY_SCHEMES={"token": {"type": "http", "scheme": "bearer"}},
    )
    app.extensions["jobs"] = Runner(folder)
    app.spec_processor(partial(describe_operations, app))
    handle_errors(app)
    app.before_request(access.admit)
    app.after_request(access.harden)
    app.teardown_request(close_store)
    for blueprint in (pages.blueprint, health.blueprint, public.blueprint):
        app.register_blueprint(blueprint)
    for blueprint in BLUEPRINTS:
        app.register_blueprint(blueprint, url_prefix=API)
    return app
