"""The headings and ids that readings and lists of sites have in common."""

import unicodedata

from airquilt.formats.cells import BadCell
from airquilt.formats.export import unguarded

# These headings are without case, spacing or accents, and the most telling comes first.
LATITUDES = ("lat", "latitude", "latitudedeg", "latdeg", "sitelatitude", "y")
LONGITUDES = ("lon", "lng", "long", "longitude", "longitudedeg", "londeg", "sitelongitude", "x")
MAX_ID_LENGTH = 200

_INVISIBLE = dict.fromkeys(map(ord, "\0\xad\u200b\u200e\u200f\u2060\ufeff"))


def clean_id(cell: str) -> str:
    """A station's id, spelled alike in every file."""
    name = unicodedata.normalize("NFC", unguarded(" ".join(cell.translate(_INVISIBLE).split())))
    if not 0 < len(name) <= MAX_ID_LENGTH or any(unicodedata.category(char) in ("Cc", "Cs") for char in name):
        raise BadCell(cell, f"is not a name; give every row one of 1 to {MAX_ID_LENGTH} printable characters")
    return name
