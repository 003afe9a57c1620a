"""Districts, and places such as schools."""

from typing import Literal, NamedTuple

import shapely

AreaKind = Literal["district", "place"]


class Area(NamedTuple):
    """A district has an outline and a place has a point, in longitude and latitude.

    `population` counts a district's residents, or those who use a place. `category` is a word such as school.
    """

    name: str
    kind: AreaKind
    geometry: shapely.Geometry
    population: float | None = None
    category: str = ""

    @property
    def position(self) -> tuple[float, float]:
        """A place's latitude and longitude."""
        return float(shapely.get_y(self.geometry)), float(shapely.get_x(self.geometry))
