"""A reason says in one line why a site is advised. It names no station, since it goes out to the nodes."""

import numpy as np

from airquilt.analysis.landuse import FEATURES
from airquilt.analysis.placement.design import Design
from airquilt.analysis.placement.parameters import PARAMETERS
from airquilt_agent.protocol.quantities import POLLUTANTS, units_of

# These name the sources among land use. The rest of it barely bears on a pick, so it is no reason.
SOURCES = {
    "road_motorway": ("less motorway", "more motorway"),
    "road_primary": ("less main road", "more main road"),
    "poi_industry": ("fewer industrial sites", "more industrial sites"),
}
MOST_DECIMALS = 3  # Gains are stored to this many decimals of a per cent.
QUANTITY_NAMES = {"pm25": "PM2.5"} | {name: name.upper() for name in POLLUTANTS if name != "pm25"}


def quantity_name(quantity: str) -> str:
    return QUANTITY_NAMES.get(quantity, _words(quantity))


def percent(share: float, decimals: int = 1) -> str:
    """Keep a digit in view: among a thousand sensors, one more gains less than 0.1%."""
    while decimals < MOST_DECIMALS and 100 * share < 0.95 * 10**-decimals:
        decimals += 1
    return f"{share:.{decimals}%}"


def with_unit(value: float, quantity: str) -> str:
    return f"{value:.3g} {units_of(quantity)[0].replace('ug/m3', 'µg/m³')}"


def circumstances(design: Design, index: int, *, by_quantity: bool) -> list[str]:
    """Describe a pick's place, before it is added to the design."""
    main = _main_quantity(design, index) if by_quantity else ""
    return [_distance(design, index), _new_kind(design, index), main]


def for_pick(figures: str, clauses: list[str], *, required: bool) -> str:
    return f"{'Required. ' if required else ''}{_sentence(figures, clauses)}"


def for_move(design: Design, station: int, index: int, *, times: float) -> str:
    """Explain a move, after the station is removed and before its new location is added."""
    worth = "over 20" if times > 20 else f"{times:.0f}"
    there = [f"the new site adds {worth} times as much", _distance(design, index), _new_kind(design, index)]
    return _sentence(f"Adds little where it is, {_distance(design, station) or 'on its own'}", there, "; ")


def _sentence(opening: str, clauses: list[str], joint: str = ": ") -> str:
    said = ", ".join(filter(None, clauses))
    return f"{opening}{joint}{said}." if said else f"{opening}."


def _distance(design: Design, index: int) -> str:
    if not design.taken.any():
        return ""
    km = design.distances_km(index)[design.taken].min()
    distance = f"{km:.1f} km" if km >= 0.995 else f"{round(km * 100) * 10} m"
    return f"{distance} from the nearest sensor"


def _new_kind(design: Design, index: int) -> str:
    """Name the feature in which the location lies furthest beyond all sensors, by a standard deviation."""
    furthest, clause = 1.0, ""
    for name, column in design.locations.features.items():
        covered = column[design.taken & np.isfinite(column)]
        if (name in SOURCES or name not in FEATURES) and len(covered) and (spread := np.nanstd(column)):
            above, below = (column[index] - covered.max()) / spread, (covered.min() - column[index]) / spread
            if max(above, below) > furthest:
                furthest = max(above, below)
                clause = f"with {_compared(name, more=bool(above > below))} than at any sensor"
    return clause


def _compared(feature: str, *, more: bool) -> str:
    """Return words such as "more main road nearby". An operator's own feature keeps the words of its name."""
    if feature in SOURCES:
        return f"{SOURCES[feature][more]} nearby"
    return f"a {'higher' if more else 'lower'} value for '{_words(feature)}'"


def _words(name: str) -> str:
    return " ".join(name.replace("_", " ").split())


def _main_quantity(design: Design, index: int) -> str:
    gains = {name: model.gains()[index] for name, model in design.models.items()}
    first, *others = sorted(gains, key=gains.__getitem__, reverse=True)
    rest = [gains[name] for name in others]
    stands_out = rest and gains[first] > PARAMETERS.main_quantity_ratio * np.mean(rest)
    return f"mostly for {quantity_name(first)}" if stands_out else ""
