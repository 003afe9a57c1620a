"""These are the limits and the tuned numbers of placement. `benchmarks/placement.py` measures a change."""

from dataclasses import dataclass

MAX_CANDIDATES = 100_000  # This is more lamp posts than a city needs to choose from.
MAX_PICKS = 500  # A larger purchase is better planned in rounds, each with the readings of the last.
TRAFFIC_QUANTITIES = ("no2", "co", "o3", "noise", "light")  # These depend on the kind of street.


@dataclass(frozen=True)
class Parameters:
    # The prior kernel serves a town with no readings. Its unit is the variance between places.
    sills: tuple[float, ...] = (0.03, 0.15, 0.4, 1.0)  # Each of the kernel's ranges has one.
    drift: float = 1.0  # This is the variance of a linear trend across the town.
    traffic_sill: float = 0.5  # Site features explain this much of the traffic quantities.
    other_sill: float = 0.03  # They explain this much of particles and weather.
    nugget: float = 0.04
    mean_variance: float = 10.0  # The mean that all places share is all but unknown.
    prior_stations: int = 16  # The prior weighs as much as a kernel fitted to this many stations.

    # No sensor removes these errors, so they lower the stated gains.
    microscale: float = 0.5  # This share of the nugget is real air, too fine for any map.
    unmodelled: float = 0.15  # Plumes that no station has seen add this share to the squared error.

    # Across a tile's edge, a sensor informs places within 1.5 times the distance to their fourth station.
    radius_factor: float = 1.5
    radius_rank: int = 4

    hysteresis: float = 1.2  # An advised site stays until another is this many times as good.
    move_ratio: float = 3.0  # A move's new site must add this many times what the old one does.
    move_gain: float = 0.01  # The move's net gain must also reach this.
    move_share: float = 0.25  # This over the number of stations replaces `move_gain` if it is less.
    move_hysteresis: float = 1.5  # An advised move stays until it misses those marks by this factor.
    main_quantity_ratio: float = 1.5  # A reason names a quantity that gains this many times the others.

    # These bound time and memory. Larger inputs are sampled, or worked through in blocks.
    max_exchanged: int = 50  # A plan with more picks skips the exchange pass.
    max_hours: int = 720
    max_targets: int = 1200  # This and the next hold for each tile.
    max_pairs: int = 20_000_000  # A pair is a target and a location.
    max_frame_sites: int = 400  # This many sites give the kernel its centre, size and feature scales.
    block_places: int = 2000


PARAMETERS = Parameters()
