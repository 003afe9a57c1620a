"""The limits themselves."""

from functools import partial

from airquilt.analysis.limits.rules import Limit, LimitSet

_WHO = LimitSet(
    "who-2021",
    "the World Health Organization's air quality guidelines of 2021",
    "WHO",
    "guideline",
    reference_c=20,
    capture=0.75,  # WHO sets no rule for capture or rounding. This share is the usual one.
    least_of_hour=0,
    limits=(
        Limit("pm25", "year", 5),
        Limit("pm25", "day", 15, percentile=99),
        Limit("pm10", "year", 15),
        Limit("pm10", "day", 45, percentile=99),
        Limit("no2", "year", 10),
        Limit("no2", "day", 25, percentile=99),
        Limit("no2", "hour", 200, allowed=0),
        Limit("o3", "8h", 100, percentile=99),
        Limit("o3", "season", 60),
        Limit("co", "day", 4, "mg/m3", percentile=99),
        Limit("co", "8h", 10, "mg/m3", allowed=0),
        Limit("co", "hour", 35, "mg/m3", allowed=0),
        Limit("so2", "day", 40, percentile=99),
    ),
)

_eu = partial(Limit, step=1)

_EU_2008 = LimitSet(
    "eu-2008",
    "the limits of the EU's Directive 2008/50/EC",
    "EU",
    "limit",
    reference_c=20,
    capture=0.9,
    limits=(
        _eu("pm25", "year", 25),
        _eu("pm10", "year", 40),
        _eu("pm10", "day", 50, allowed=35, percentile=90.4),
        _eu("no2", "year", 40),
        _eu("no2", "hour", 200, allowed=18, percentile=99.79),
        _eu("o3", "8h", 120, allowed=25, percentile=93.15, years=3, completeness="summer and winter"),
        _eu("co", "8h", 10, "mg/m3", allowed=0),
        _eu("so2", "day", 125, allowed=3, percentile=99.18),
        _eu("so2", "hour", 350, allowed=24, percentile=99.73),
    ),
)

_EU_2030 = LimitSet(
    "eu-2030",
    "the limits that the EU's Directive 2024/2881 sets from 2030",
    "EU 2030",
    "limit",
    reference_c=20,
    capture=0.85,
    indicative_capture=(0.13, 0.5),
    limits=(
        _eu("pm25", "year", 10),
        _eu("pm25", "day", 25, allowed=18, percentile=95.07),
        _eu("pm10", "year", 20),
        _eu("pm10", "day", 45, allowed=18, percentile=95.07),
        _eu("no2", "year", 20),
        _eu("no2", "day", 50, allowed=18, percentile=95.07),
        _eu("no2", "hour", 200, allowed=3, percentile=99.97),
        _eu("o3", "8h", 120, allowed=18, percentile=95.07, years=3),
        _eu("co", "day", 4, "mg/m3", allowed=18, percentile=95.07),
        _eu("co", "8h", 10, "mg/m3", allowed=0),
        _eu("so2", "year", 20),
        _eu("so2", "day", 50, allowed=18, percentile=95.07),
        _eu("so2", "hour", 350, allowed=3, percentile=99.97),
    ),
)

_us = partial(Limit, step=1, completeness="quarters")
_us_design = partial(_us, years=3, fewest_years=3)

_US = LimitSet(
    "us-2024",
    "the primary National Ambient Air Quality Standards of the United States, as of 2024",
    "US",
    "standard",
    reference_c=25,
    capture=0.75,
    limits=(
        _us_design("pm25", "year", 9, step=0.1, variant="quarterly"),
        _us_design("pm25", "day", 35, percentile=98),
        _us_design("pm10", "day", 150, allowed=1, step=10),
        _us("no2", "year", 53, "ppb"),
        _us_design("no2", "hour", 100, "ppb", percentile=98, variant="daily maximum"),
        _us_design(
            "o3",
            "8h",
            0.07,
            "ppm",
            nth=4,
            step=0.001,
            truncated=True,
            variant="8h from 07:00",
            completeness="ozone season",
        ),
        _us("co", "8h", 9, "ppm", allowed=1, variant="8h apart"),
        _us("co", "hour", 35, "ppm", allowed=1),
        _us_design("so2", "hour", 75, "ppb", percentile=99, variant="daily maximum"),
    ),
)

LIMIT_SETS: dict[str, LimitSet] = {each.name: each for each in (_WHO, _EU_2008, _EU_2030, _US)}
