"""What the public site shows, and the map's tiles."""

from typing import TypedDict

from airquilt.services import tiles
from airquilt.services.public import choices
from airquilt.services.public.texts import language_names
from airquilt.services.requests import OneNode
from airquilt.store import results
from airquilt.web.api.routes import Routes
from airquilt.web.api.uploads import OneFile
from airquilt.web.context import store

blueprint = Routes("publishing", __name__)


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


@blueprint.post("/public/show", role="admin")
def show_sensor(asked: choices.Showing) -> choices.PublicRow:
    """Publish a node's position and readings, for as long as it stays where it is."""
    return choices.show_sensor(store(), asked)


@blueprint.post("/public/hide", role="admin")
def hide_sensor(asked: OneNode) -> None:
    """Make a node private again."""
    choices.hide_sensor(store(), asked)


@blueprint.post("/public/logo", role="admin")
def set_logo(asked: OneFile) -> None:
    """A PNG of at most 40 kB."""
    choices.set_logo(store(), asked.file.read(choices.MAX_LOGO_BYTES + 1))


@blueprint.delete("/public/logo", role="admin")
def remove_logo() -> None:
    """Show the network's name alone."""
    choices.set_logo(store(), None)


@blueprint.post("/tiles/openstreetmap", role="admin")
def use_openstreetmap() -> tiles.Tiles:
    """Draw maps on OpenStreetMap's tiles. Its servers then learn which areas each browser looks at."""
    return tiles.use_openstreetmap(store())
