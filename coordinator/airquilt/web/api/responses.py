"""Describes each answer in the OpenAPI document, from the return type of its view.

That type is the answer's own, or `tuple[answer, Literal[status]]`. A view that builds the response itself
returns `Annotated[Response, answer]`.
"""

import re
from typing import Annotated, Any, get_args, get_origin, get_type_hints

import msgspec
from flask import Flask, Response

from airquilt.core.times import iso
from airquilt.formats.binary import FORMATS

SCHEMAS = "#/components/schemas"
MEDIA_TYPES = {name: each.media_type for name, each in FORMATS.items()} | {
    "csv": "text/csv",
    "json": "application/json",
    "geojson": "application/geo+json",
    "gpx": "application/gpx+xml",
    "html": "text/html",
    "toml": "application/toml",
}
ERROR_SCHEMA = {
    "type": "object",
    "properties": {
        "error": {"type": "string"},
        "confirm": {"type": "boolean", "description": "The same request with `confirm` would go ahead."},
    },
    "required": ["error"],
}
REFUSAL = {
    "description": "Refused, with the reason",
    "content": {"application/json": {"schema": ERROR_SCHEMA}},
}


def as_shown(found: msgspec.Struct) -> dict[str, object]:
    """A field `x_ms` goes out as the time `x`."""
    return {
        key.removesuffix("_ms"): iso(item) if key.endswith("_ms") else item
        for key, item in msgspec.structs.asdict(found).items()
    }


def describe_operations(app: Flask, spec: Any) -> Any:
    """Add each operation's role, its answer and its refusals."""
    places, answers = [], []
    for rule in app.url_map.iter_rules():
        operations = spec["paths"].get(re.sub(r"<(?:\w+:)?(\w+)>", r"{\1}", rule.rule), {})
        for method in operations.keys() & {method.lower() for method in rule.methods or ()}:
            operation, view = operations[method], app.view_functions[rule.endpoint]
            operation["x-role"], operation["responses"]["4XX"] = vars(view)["role"] or "admin", REFUSAL
            status, answer = 200, get_type_hints(view, include_extras=True)["return"]
            if get_origin(answer) is tuple:
                answer, literal = get_args(answer)
                (status,) = get_args(literal)
            if answer not in (Response, type(None)):
                places.append((operation["responses"], status))
                answers.append(get_args(answer)[1] if get_origin(answer) is Annotated else answer)
    requests = {
        name.rpartition(".")[2]: {"$ref": f"{SCHEMAS}/{name}"} for name in spec["components"]["schemas"]
    }
    # An answer may hold a request's model, which APIFlask has described already.
    schemas, components = msgspec.json.schema_components(
        answers,
        ref_template=f"{SCHEMAS}/{{name}}",
        schema_hook=lambda model: requests.get(model.__name__, {"type": "object"}),
    )
    for (responses, status), schema in zip(places, schemas, strict=True):
        responses[str(status)] = responses.pop("200") | {"content": {"application/json": {"schema": schema}}}
    for component in components.values():
        component["required"] = [key.removesuffix("_ms") for key in component["required"]]
        component["properties"] = {
            key.removesuffix("_ms"): {"type": "string"} if key.endswith("_ms") else schema
            for key, schema in component["properties"].items()
        }
    if twice := components.keys() & spec["components"]["schemas"].keys():
        raise TypeError(f"a request and an answer are both called {min(twice)}; rename one")
    spec["components"]["schemas"] |= components
    return spec | {"security": [{"token": []}]}
