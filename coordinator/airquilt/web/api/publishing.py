"""What the public site shows, and the map's tiles."""

from typing import TypedDict

from airquilt.services import tiles
from airquilt.services.public import choices
from airquilt.services.public.texts import language_names
from airquilt.store import results
from airquilt.web.api.routes import Routes
from airquilt.web.api.uploads import OneFile
from airquilt.web.context import store

blueprint = Routes("publishing", __name__)
blueprint.post("/public/show", role="admin")(choices.show_sensor)
blueprint.post("/public/hide", role="admin")(choices.hide_sensor)
blueprint.post("/tiles/openstreetmap", role="admin")(tiles.use_openstreetmap)


class Published(TypedDict):
    sensors: list[choices.PublicRow]
    logo: bool
    languages: dict[str, str]


@blueprint.get("/public", role="viewer")
def get_published() -> Published:
    """The sensors that residents see, whether there is a logo, and the site's languages."""
    return Published(
        sensors=choices.public_rows(store()),
        logo=bool(results.load_asset(store(), choices.LOGO)),
        languages=language_names(),
    )


@blueprint.post("/public/logo", role="admin")
def set_logo(asked: OneFile) -> None:
    """A PNG of at most 40 kB."""
    choices.set_logo(store(), asked.file.read(choices.MAX_LOGO_BYTES + 1))


@blueprint.delete("/public/logo", role="admin")
def remove_logo() -> None:
    """Show the network's name alone."""
    choices.set_logo(store(), None)
