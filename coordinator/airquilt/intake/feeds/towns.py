"""Finds a town by its name, with Open-Meteo's search of GeoNames."""

from contextlib import closing

from msgspec import Struct

from airquilt.core.feeds import Latitude, Longitude
from airquilt.intake.feeds.client import REAL_TIME, Client
from airquilt_agent.protocol.errors import InputError

HOST = "geocoding-api.open-meteo.com"
CREDIT = "Town search by Open-Meteo.com, from GeoNames (CC BY 4.0)"
MAX_TOWNS = 10


class Town(Struct, frozen=True):
    """`title` is its name with its region and country."""

    name: str
    title: str
    lat: float
    lon: float
    timezone: str
    population: int


class _Reply(Struct):
    results: tuple[object, ...] = ()


class _Found(Struct):
    name: str
    latitude: Latitude
    longitude: Longitude
    timezone: str = ""
    population: int = 0
    admin1: str = ""
    country: str = ""
    country_code: str = ""


def find_towns(text: str, url: str = "") -> list[Town]:
    """The likeliest first. After a comma, `text` may name the region or the country."""
    name, *within = (part.strip() for part in text.split(","))
    if not 2 <= len(name) <= 100:
        raise InputError(
            "a town's name needs 2 to 100 letters; write it like Kraków, or Springfield, Illinois"
        )
    with closing(Client("the town search", url=url, clock=REAL_TIME)) as client:
        reply = client.json(_Reply, HOST, "/v1/search", {"name": name, "count": 100})
        found = client.rows(_Found, reply.results)
    towns = []
    for town in found:
        regions = [region.casefold() for region in (town.admin1, town.country, town.country_code)]
        if all(any(region.startswith(part.casefold()) for region in regions) for part in within):
            title = ", ".join(filter(None, (town.name, town.admin1, town.country)))
            towns.append(
                Town(town.name, title, town.latitude, town.longitude, town.timezone, town.population)
            )
    return towns[:MAX_TOWNS]
