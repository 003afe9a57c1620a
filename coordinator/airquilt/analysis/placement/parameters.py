"""These are the limits and the tuned numbers of placement. `benchmarks/placement.py` measures a change."""

from dataclasses import dataclass

MAX_CANDIDATES = 100_000  # This is more lamp posts than a city needs to choose from.
MAX_PICKS = 500  # A larger purchase is better planned in rounds, each with the readings of the last.
TRAFFIC_QUANTITIES = ("no2", "co", "o3", "noise", "light")  # These depend on the kind of street.

# Of land use, it is the sources that bear on the air: each has a sill for traffic's quantities and for the others.
SOURCE_SILLS = {"road_motorway": (0.1, 0.003), "road_primary": (0.05, 0.003), "poi_industry": (0.025, 0.2)}
OTHER_LAND_USE_SILLS = (0.004, 0.003)


@dataclass(frozen=True)
class Prior:
    """The prior kernel serves a town with no readings. Its unit is the variance between places."""

    sills: tuple[float, ...] = (0.015, 0.07, 0.35, 1.0)  # Each of the kernel's ranges has one.
    drift: float = 1.0  # This is the variance of a linear trend across the town.
    dome: float = 0.35  # This is that of a trend from the centre outwards.
    traffic_sill: float = 1.2  # The operator's own features explain this much of the traffic quantities.
    other_sill: float = 0.03  # They explain this much of particles and weather.
    land_use: float = 1.0  # This multiplies the sills of land use.
    nugget: float = 0.025
    stations: int = 16  # The prior weighs as much as a kernel fitted to this many stations.


@dataclass(frozen=True)
class Parameters:
    prior: Prior = Prior()
    # A pick's confidence is tried under these too: patchy air or smooth, and streets that matter much or little.
    other_priors: tuple[Prior, ...] = (
        Prior(sills=(0.15, 0.6, 0.4, 0.3), drift=0.2, traffic_sill=0.3, other_sill=0.01, land_use=0.4),
        Prior(sills=(0.01, 0.05, 0.4, 1.5), drift=2.0, traffic_sill=2.0, other_sill=0.1, land_use=2.5),
    )
    mean_variance: float = 10.0  # The mean that all places share is all but unknown.
    wind_stretch: float = 1.0  # Along a wind that never turns, a sensor informs this much further again.

    # A listed site stands for its surroundings, out to this many times the distance between sensors.
    surroundings: float = 0.8
    surrounding_points: int = 12
    town_decay: float = 1.5  # Its weight falls by this exponent over one network's size from the centre.
    least_spacing: float = 0.05  # Closer sites weigh as if they were this share of that size apart.

    # No sensor removes these errors, so they lower the stated gains.
    microscale: float = 0.5  # This share of the nugget is real air, too fine for any map.
    unmodelled: float = 0.15  # Plumes that no station has seen add this share to the squared error.

    # Across a tile's edge, a sensor informs places within 1.5 times the distance to their fourth station.
    radius_factor: float = 1.5
    radius_rank: int = 4

    fairness: float = 2.0  # A district counts by this power of its squared error.
    same_place_km: float = 0.7  # Half of a find is new at this distance from a sensor that is over the limit.
    tail_freedom: float = 4.0  # Errors of long-term means follow Student's t with these degrees of freedom.
    tie_break: float = 0.05  # Among equal chances of a find, the map's gain decides, with this weight.
    cost_powers: tuple[float, ...] = (0.0, 0.5, 1.0)  # Under a budget, gain / cost ** each is tried.

    seasons: int = 4  # Confidence is tried on this many parts of the record.
    nearly_best: float = 0.85  # In each, a pick holds if it gains this share of what the best site would.
    as_good: float = 0.95  # A nearby candidate does as well if it gains this share of what the pick does.
    alternatives: int = 3

    hysteresis: float = 1.2  # An advised site stays until another is this many times as good.
    move_ratio: float = 3.0  # A move's new site must add this many times what the old one does.
    move_gain: float = 0.01  # The move's net gain must also reach this.
    move_share: float = 0.25  # This over the number of stations replaces `move_gain` if it is less.
    move_hysteresis: float = 1.5  # An advised move stays until it misses those marks by this factor.
    worst_share: float = 0.1  # This share of the stations, those with the worst air, never move.
    main_quantity_ratio: float = 1.5  # A reason names a quantity that gains this many times the others.

    # These bound time and memory. Larger inputs are sampled, or worked through in blocks.
    max_exchanged: int = 50  # A plan with more picks has no exchange pass, confidence or alternatives.
    max_hours: int = 720
    max_targets: int = 1200  # This and the next hold for each tile.
    max_pairs: int = 20_000_000  # A pair is a target and a location.
    max_rivals: int = 400  # A pick's confidence is tried against this many candidates.
    max_frame_sites: int = 400  # This many sites give the kernel its centre, size and feature scales.
    block_pairs: int = 20_000  # So many covariances are worked out at once, within the processor's cache.


PARAMETERS = Parameters()
