"""A view's signature says what its request and its answer are, and its `role` says who may ask."""

from collections.abc import Callable
from functools import wraps
from typing import Any, get_args, get_origin

from apiflask import APIBlueprint
from apiflask.fields import UploadFile
from flask import jsonify, request
from flask.sansio.scaffold import T_route
from pydantic import BaseModel
from werkzeug import Response
from werkzeug.datastructures import FileStorage

from airquilt.core.times import now_ms
from airquilt.web.api.responses import MEDIA_TYPES
from airquilt.web.context import store

View = Callable[..., Any]


class Routes(APIBlueprint):
    """`role` is the least that may ask: viewer, editor or admin; or anyone, which needs no login.

    A view's `asked` is read from the query of a GET, from a form if it has a file, or else from the JSON body.
    It is given the `store` and `now_ms` if it has those parameters, so a service can be a view as it is.
    What it returns goes out as JSON, and None as 204. A view that returns a file names the formats that it `gives`.
    """

    def route(self, rule: str, **options: Any) -> Callable[[T_route], T_route]:
        role, in_query = options.pop("role", None), options.pop("in_query", options["methods"] == ["GET"])
        content: dict[str, Any] = {MEDIA_TYPES[name]: {} for name in options.pop("gives", ())}
        register = super().route(rule, **options)

        def described(work: T_route) -> T_route:
            hints = work.__annotations__

            @wraps(work)
            def view(**given: Any) -> Any:
                given |= {
                    name: make() for name, make in (("store", store), ("now_ms", now_ms)) if name in hints
                }
                answer = work(**given)
                return answer if isinstance(answer, Response | tuple | str | None) else jsonify(answer)

            vars(view)["role"] = role
            if content:
                file: Any = {200: {"description": "The file", "content": content}}
                self.doc(responses=file)(view)
            full: View = self.output({}, status_code=204)(view) if hints["return"] is None else view
            register(self._reading(hints["asked"], full, in_query) if "asked" in hints else full)
            return work

        return described

    def _reading(self, model: type[BaseModel], view: View, in_query: bool) -> View:
        kinds = {field.alias or name: field.annotation for name, field in model.model_fields.items()}
        if not in_query:
            has_file = any(kind is FileStorage or UploadFile in get_args(kind) for kind in kinds.values())
            return self.input(model, location="files" if has_file else "json", arg_name="asked")(view)
        repeated = {name for name, kind in kinds.items() if get_origin(kind) in (list, tuple)}
        checked = self.input(model, location="query", arg_name="asked")(view)

        @wraps(checked)
        def with_lists(**given: Any) -> Any:
            """APIFlask reads only the first value of each name, so that must be the whole list."""
            query: Any = request.args.copy()
            for name in repeated & query.keys():
                query[name] = [*filter(None, query.getlist(name))]
            request.args = query
            return checked(**given)

        return with_lists
