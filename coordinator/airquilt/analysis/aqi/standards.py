"""The published tables. docs/aqi.md lists what we chose where a standard is silent."""

import math
from functools import partial

from airquilt.analysis.aqi.rules import Category, Live, Standard
from airquilt.analysis.aqi.scale import Scale, Style
from airquilt_agent.protocol.errors import InputError

DEFAULT_STANDARD = "us-epa-2024"
UG, MG = "ug/m3", "mg/m3"
PM = ("pm25", "pm10")
SIX = (*PM, "o3", "no2", "so2", "co")


def _us() -> Standard:
    indices = (50, 100, 150, 200, 300, 500)
    scale = partial(Scale, Style("down", "stepped"), indices=indices, beyond=None)
    pm25 = scale(UG, 0.1, (9.0, 35.4, 55.4, 125.4, 225.4, 325.4))
    pm10 = scale(UG, 1, (54, 154, 254, 354, 424, 604))
    return Standard(
        name="us-epa-2024",
        title="US EPA Air Quality Index (2024)",
        reference_c=25.0,
        categories=(
            Category("Good", "#00E400", 50),
            Category("Moderate", "#FFFF00", 100),
            Category("Unhealthy for Sensitive Groups", "#FF7E00", 150),
            Category("Unhealthy", "#FF0000", 200),
            Category("Very Unhealthy", "#8F3F97", 300),
            Category("Hazardous", "#7E0023", 500),
        ),
        scales={
            "pm25": {"24h": pm25, "nowcast": pm25},
            "pm10": {"24h": pm10, "nowcast": pm10},
            "o3": {
                "8h": scale("ppb", 1, (54, 70, 85, 105, 200), beyond=math.nan),
                "1h": scale("ppb", 1, (164, 204, 404, 604), indices=indices[2:], start=(125, 101)),
            },
            "no2": {"1h": scale("ppb", 1, (53, 100, 360, 649, 1249, 2049))},
            "so2": {
                "1h": scale("ppb", 1, (35, 75, 185, 304), beyond=200),
                "24h": scale("ppb", 1, (604, 1004), indices=indices[4:], start=(305, 201)),
            },
            "co": {"8h": scale("ppm", 0.1, (4.4, 9.4, 12.4, 15.4, 30.4, 50.4))},
        },
        live={
            "pm25": Live("nowcast"),
            "pm10": Live("nowcast"),
            "o3": Live("8h", also="1h"),
            "no2": Live("1h"),
            "so2": Live("1h", then="24h"),
            "co": Live("8h"),
        },
    )


def _china(year: int) -> Standard:
    revised = year == 2026
    indices = (50, 100, 150, 200, 300, 400, 500)
    scale = partial(Scale, Style("half-even", "continuous", "up"), indices=indices, beyond=500)
    pm25 = scale(UG, 1, (35, 60 if revised else 75, 115, 150, 250, 350, 500))
    pm10 = scale(UG, 1, (50, 120 if revised else 150, 250, 350, 420, 500, 600))
    return Standard(
        name=f"cn-hj633-{year}",
        title=f"China Air Quality Index (HJ 633-{year})",
        reference_c=25.0,
        categories=(
            Category("Excellent", "#00E400", 50),
            Category("Good", "#FFFF00", 100),
            Category("Light pollution", "#FF7E00", 150),
            Category("Moderate pollution", "#FF0000", 200),
            Category("Heavy pollution", "#99004C", 300),
            Category("Severe pollution", "#7E0023", 500),
        ),
        scales={
            "pm25": {"1h": pm25, "24h": pm25},
            "pm10": {"1h": pm10, "24h": pm10},
            "o3": {
                "1h": scale(UG, 1, (160, 200, 300, 400, 800, 1000, 1200)),
                "8h": scale(UG, 1, (100, 160, 215, 265, 800), beyond=300 if revised else math.nan),
            },
            "no2": {
                "1h": scale(UG, 1, (100, 200, 700, 1200, 2340, 3090, 3840)),
                "24h": scale(UG, 1, (40, 80, 180, 280, 565, 750, 940)),
            },
            "so2": {
                "1h": scale(UG, 1, (150, 500, 650, 800), beyond=200 if revised else math.nan),
                "24h": scale(UG, 1, (50, 150, 475, 800, 1600, 2100, 2620)),
            },
            "co": {
                "1h": scale(MG, 0.1, (5, 10, 35, 60, 90, 120, 150)),
                "24h": scale(MG, 0.1, (2, 4, 14, 24, 36, 48, 60)),
            },
        },
        live=dict.fromkeys(SIX, Live("1h")) | {"so2": Live("1h", then=None if revised else "24h")},
        least_hours={"24h": 20},
        names_dominant_above=50,
        withholds_up_to=100 if revised else None,
    )


def _europe() -> Standard:
    tops = {
        "pm25": (5, 15, 50, 90, 140),
        "pm10": (15, 45, 120, 195, 270),
        "o3": (60, 100, 120, 160, 180),
        "no2": (10, 25, 60, 100, 150),
        "so2": (20, 40, 125, 190, 275),
    }
    scale = partial(Scale, Style("up", "levels"), UG, 1, indices=range(1, 6), beyond=6)
    return Standard(
        name="eu-eea-2024",
        title="European Air Quality Index (2024)",
        reference_c=20.0,
        categories=(
            Category("Good", "#50F0E6", 1),
            Category("Fair", "#50CCAA", 2),
            Category("Moderate", "#F0E641", 3),
            Category("Poor", "#FF5050", 4),
            Category("Very poor", "#960032", 5),
            Category("Extremely poor", "#7D2181", 6),
        ),
        scales={pollutant: {"1h": scale(column)} for pollutant, column in tops.items()},
        live=dict.fromkeys(tops, Live("1h")),
        complete=((1, PM), (2, ("no2", "o3"))),
    )


def _india() -> Standard:
    # The Severe band has no published top, so each is as wide as the band below it.
    indices = (50, 100, 200, 300, 400, 500)
    scale = partial(Scale, Style("half-up", "stepped"), indices=indices, beyond=500)
    return Standard(
        name="in-naqi",
        title="India National Air Quality Index",
        reference_c=25.0,
        categories=(
            Category("Good", "#00B050", 50),
            Category("Satisfactory", "#92D051", 100),
            Category("Moderately polluted", "#FFFF00", 200),
            Category("Poor", "#FF6500", 300),
            Category("Very poor", "#FF0000", 400),
            Category("Severe", "#C00000", 500),
        ),
        scales={
            "pm25": {"24h": scale(UG, 1, (30, 60, 90, 120, 250, 380))},
            "pm10": {"24h": scale(UG, 1, (50, 100, 250, 350, 430, 510))},
            "o3": {
                "8h": scale(UG, 1, (50, 100, 168, 208), beyond=math.nan),
                "1h": scale(UG, 1, (748, 1288), indices=indices[4:], start=(209, 301)),
            },
            "no2": {"24h": scale(UG, 1, (40, 80, 180, 280, 400, 520))},
            "so2": {"24h": scale(UG, 1, (40, 80, 380, 800, 1600, 2400))},
            "co": {"8h": scale(MG, 0.1, (1, 2, 10, 17, 34, 51))},
            "nh3": {"24h": scale(UG, 1, (200, 400, 800, 1200, 1800, 2400))},
            "pb": {"24h": scale(UG, 0.1, (0.5, 1, 2, 3, 3.5, 4))},
        },
        live=dict.fromkeys(SIX, Live("24h")) | {"o3": Live("8h", then="1h"), "co": Live("8h")},
        least_hours={"8h": 6, "24h": 16},
        needs=((3, SIX), (1, PM)),
    )


def _uk() -> Standard:
    columns = {
        "pm25": ("24h", (11, 23, 35, 41, 47, 53, 58, 64, 70)),
        "pm10": ("24h", (16, 33, 50, 58, 66, 75, 83, 91, 100)),
        "o3": ("8h", (33, 66, 100, 120, 140, 160, 187, 213, 240)),
        "no2": ("1h", (67, 134, 200, 267, 334, 400, 467, 534, 600)),
        "so2": ("15min", (88, 177, 266, 354, 443, 532, 710, 887, 1064)),
    }
    scale = partial(Scale, Style("half-up", "levels"), UG, 1, indices=range(1, 10), beyond=10)
    return Standard(
        name="uk-daqi",
        title="UK Daily Air Quality Index",
        reference_c=20.0,
        categories=(
            Category("Low (1)", "#9CFF9C", 1),
            Category("Low (2)", "#31FF00", 2),
            Category("Low (3)", "#31CF00", 3),
            Category("Moderate (4)", "#FFFF00", 4),
            Category("Moderate (5)", "#FFCF00", 5),
            Category("Moderate (6)", "#FF9A00", 6),
            Category("High (7)", "#FF6464", 7),
            Category("High (8)", "#FF0000", 8),
            Category("High (9)", "#990000", 9),
            Category("Very High (10)", "#CE30FF", 10),
        ),
        scales={pollutant: {averaging: scale(tops)} for pollutant, (averaging, tops) in columns.items()},
        live={pollutant: Live(averaging) for pollutant, (averaging, _) in columns.items()},
    )


STANDARDS = {each.name: each for each in (_us(), _china(2026), _china(2012), _europe(), _india(), _uk())}


def standard_named(name: str) -> Standard:
    if name not in STANDARDS:
        raise InputError(f"'{name}' is not an air quality standard; use one of {', '.join(STANDARDS)}")
    return STANDARDS[name]
