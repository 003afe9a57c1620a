"""A view's signature says what its request is."""

from collections.abc import Callable
from typing import Any, get_type_hints

from apiflask import APIBlueprint
from flask.sansio.scaffold import T_route


class Routes(APIBlueprint):
    """A view's `asked` is read from the query of a GET, or else from the JSON body. None is answered with 204."""

    def route(self, rule: str, **options: Any) -> Callable[[T_route], T_route]:
        register = super().route(rule, **options)

        def described(view: T_route) -> T_route:
            hints = get_type_hints(view)
            if hints["return"] is type(None):
                view = self.output({}, status_code=204)(view)
            if "asked" in hints:
                location = "query" if options["methods"] == ["GET"] else "json"
                view = self.input(hints["asked"], location=location, arg_name="asked")(view)
            return register(view)

        return described
