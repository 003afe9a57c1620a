"""A view's signature says what its request is, and its `role` says who may ask."""

from collections.abc import Callable
from typing import Any

from apiflask import APIBlueprint
from flask.sansio.scaffold import T_route


class Routes(APIBlueprint):
    """A view's `asked` is read from the query of a GET, or else from the JSON body. None is answered with 204.

    `role` is the least that may ask: viewer, editor or admin; or anyone, which needs no login.
    """

    def route(self, rule: str, **options: Any) -> Callable[[T_route], T_route]:
        role = options.pop("role", None)
        register = super().route(rule, **options)

        def described(view: T_route) -> T_route:
            hints = view.__annotations__
            if hints["return"] is None:
                view = self.output({}, status_code=204)(view)
            if "asked" in hints:
                location = "query" if options["methods"] == ["GET"] else "json"
                view = self.input(hints["asked"], location=location, arg_name="asked")(view)
            vars(view)["role"] = role
            return register(view)

        return described
