"""The tuned numbers of fault detection, by step. `benchmarks/faults.py` measures a change.

A *spread* is a series' standard deviation, from its quartiles. A *slight* is a quantity's smallest difference
that matters, from `traits`. A *cost* is the evidence, in log odds, that it takes to start or to end a spell.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Windows:
    """Which hours and neighbours a series is judged by."""

    neighbours: int = 10
    quorum: int = 3  # Fewer neighbours cannot outvote a site.
    # Beyond a site's own town, neighbours are this far off, and this many times as far as those in it.
    other_town_km: float = 10.0
    other_town_ratio: float = 4.0
    min_hours: int = 48  # A series' habits are learned from two of each hour of the day at least.
    history_hours: int = 720
    live_history_hours: int = 432  # A live update learns it all again each hour, so this is less.
    hindsight_hours: int = 168
    longest_hours: int = 1500  # Beyond two months, the relations between sites change with the season.
    # A live model serves for a quarter of its history, within these bounds.
    refit_hours: tuple[int, int] = (24, 72)


@dataclass(frozen=True)
class FlatLines:
    """Repeated and attenuated values. A surprise is minus the logarithm of a chance."""

    stuck_surprise: float = 14.0
    frozen_surprise: float = 20.0
    rarest_repeat: float = 0.1  # This is the least chance, since a sound sensor may have a quiet spell.
    # Low values repeat the most.
    level_quantiles: tuple[float, ...] = (0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75)
    counted_repeats: int = 4  # Only so many of a run count, or a stuck sensor would look usual.
    indoor_weight: float = 0.1  # Thermostats and lamps hold values still.
    floor_visits: int = 3  # Fewer visits to a lowest value may be one fault that came back.
    ceiling_slights: int = 4  # A ceiling lies this far above the lower quartile.
    jitter: float = 0.1  # This share of a usual change counts as none.
    attenuation_ratio: float = 4.0  # The neighbours must move this many times as far.
    attenuation_cost: float = 10.0


@dataclass(frozen=True)
class WholeNodes:
    """A wrong clock, a node taken indoors, and the sun on its housing."""

    span_hours: int = 2  # Changes are taken over this long, to lift them above a sensor's noise.
    tolerance: float = 0.4  # A sound site's changes match its neighbours' to this share of their size.
    shade_lags: tuple[int, int] = (-1, 1)  # Shade alone can shift a site's day by an hour.
    lags: tuple[int, ...] = (*range(-12, -1), *range(2, 13))
    clock_margin: float = 0.35  # A lag must fit better by this much, hour after hour.
    clock_cost: float = 6.0
    worst_misfit: float = 2.0  # A lag must fit well, and not merely better.
    out_of_step: float = 0.7  # Lags are tried from this mean misfit over a day.
    room_c: tuple[int, int] = (10, 33)
    room_response: float = 0.1  # This share of a change outdoors reaches a room.
    room_contrast_c: float = 5.0
    indoor_margin: float = 0.3
    indoor_cost: float = 10.0
    # Shade warms by less than the first, and a box by less than the second.
    sun_heat_c: tuple[float, float] = (6.0, 30.0)


@dataclass(frozen=True)
class Levels:
    """The gap to the neighbours' median, which is a log ratio for skewed quantities."""

    stray_deviations: float = 5.0  # A single hour this far off is not learned from.
    shift_deviations: float = 4.0
    shift_cost: float = 50.0  # A shift must last twice this many hours, which outlasts a long weekend.
    believable: float = 0.7  # At this share of a plainly wrong gap, a level is half as believable.
    apart_deviations: float = 3.0  # The limits widen to this many times the neighbours' own gaps.
    cleaner: float = 1.6  # A park can lie further below its neighbours than any street lies above them.
    # A second pollutant with this share of the gap shows that the place is the cause.
    shared_gap: float = 0.35
    clean_place: float = 1.5  # That widens the limit below by this factor, and lifts the one above.
    # A site this many times as far from its neighbours as they are from theirs is a clean place for gases.
    outlying: float = 2.0
    town_km: float = 2.5  # Closer spacings count as this one, since so near there is no countryside.
    dense_km: float = 10.0  # With neighbours this near, no outdoor air has half of their particles for days.
    dense_share: float = 0.95
    dense_deviations: float = 2.0
    lasting_slope: float = 3.0
    lasting_weight: float = 0.5  # This is the most evidence that one hour gives.
    lasting_cost: float = 18.0
    vane_degrees: float = 60.0
    vane_cost: float = 15.0


@dataclass(frozen=True)
class Following:
    """The correlation of a series' changes with its neighbours'."""

    swing_hours: int = 8  # Changes are taken over this long, so that a step counts for little.
    hours: int = 120
    neighbours: float = 0.75  # The neighbours must follow their own neighbours this well.
    detached: float = 0.3
    remote_detached: float = 0.1
    own_air: float = 0.6  # A second pollutant that follows less well shows that the place is the cause.
    missed_gap: float = 0.3  # A local source only adds, so the sensor must also be this far below,
    missed_share: float = 0.15  # in this share of the hours.
    cost: float = 4.0
    recovery: float = 0.05  # An hour that tells nothing counts this much against a fault.


@dataclass(frozen=True)
class Residuals:
    """The prediction of each value, and how far a sound sensor strays from it."""

    ridge: float = 0.06  # This is a share of each input's own variance.
    carry: float = 0.4  # This share of the last hour is taken off before fitting.
    knee: float = 1.0  # A skewed quantity's scale turns logarithmic this many spreads above its floor.
    no_knee: float = 30.0  # The other quantities stay linear.
    cap: float = 6.0  # A residual of more usual sizes than this teaches no more.
    mean_to_median: float = 1.3  # Residuals have heavier tails than normal numbers.
    prior_days: float = 8.0  # Each hour of the day is drawn this firmly to the others.
    memory: tuple[float, float] = (0.6, 0.85)  # With more memory, a lasting offset would leave no trace.
    least_spreads: float = 0.05  # However well a series is predicted, its steps are this large.
    least_slights: float = 0.15
    novice_hours: int = 48  # A fit to so few hours misses new ones by twice as much as its own.


@dataclass(frozen=True)
class HiddenMarkov:
    """Offsets and noise are in spreads, and chances are for one hour."""

    offset_onset: float = 1e-5
    drift_onset: float = 5e-6
    gain_onset: float = 5e-4
    recovery: float = 0.03
    drift_rate: float = 0.04
    toll: float = 0.1  # A shift must earn this each hour, so that the air's slow wander is no fault.
    # A low and a high gain widen residuals by these powers.
    gain_widening: tuple[float, float] = (0.07, 0.35)
    gust_widening: float = 2.5
    gust_onset: float = 1e-3
    gust_end: float = 0.3
    variance_inflation: float = 2.0  # Residuals are taken to be this many times as wide as measured.
    width_power: float = 0.7  # Below 1, this gives back to noisy states what that inflation takes.
    screen_misfit: float = 0.3  # A sound sensor's mean negative log likelihood stays under this.
    screen_cost: float = 3.0  # This much more must add up before the model is run.
    hours_before: int = 48  # A drift begins long before it shows.
    hours_after: int = 8
    screened_odds: float = -11.0  # An hour that the screen only just lets pass has about these log odds.
    doubt_odds: float = -1.0  # Above these log odds, a value is not learned from.


@dataclass(frozen=True)
class LocalAir:
    """What tells bad air from a bad sensor."""

    same_sensor_hours: int = 12  # Each series that shares a departure vouches for so many hours.
    neighbour_hours: int = 24
    other_sensor_hours: int = 72
    closest: int = 5  # So many neighbours are asked.
    before_hours: tuple[int, ...] = (3, 4, 5, 6)  # Their move is measured from these hours before the start.
    usual_sizes: float = 4.5  # It must be this many of their usual residuals,
    share: float = 0.2  # and this share of the departure.
    shared_odds: float = -2.0  # A shared departure is left with these log odds.
    local_spreads: float = 3.0  # Above this excess, only neighbours can vouch.
    peak_spreads: float = 4.0  # A lone peak exceeds what was expected by this much,
    peak_share: float = 0.7  # by this share of it,
    peak_contrast: float = 8.0  # and by this many times the neighbours' residuals.
    tower_ratio: float = 4.0  # Or it is this many times the neighbours' median,
    tower_spreads: float = 6.0  # and this many of its spreads above it.
    peak_odds: float = 0.1  # With these log odds, it is marked but ranked last.
    lulls: float = 0.25  # This share of a high run's departure may lie below, as between two plumes.
    plain_share: float = 0.5  # A value this share and these slights too high is kept in any run.
    plain_slights: float = 3.0
    off_scale_hours: int = 24  # Smoke that pins a sensor still thins at some hour of the day.


@dataclass(frozen=True)
class TwinInstruments:
    """When two instruments on one node disagree, and which one is believed."""

    apart_share: float = 0.7  # This is of their mean, as in the US EPA's test of a PurpleAir's lasers.
    flat_hours: int = 3  # An instrument is dead once so many of its hours repeat,
    flat_share: float = 0.8  # and this share of them.
    clearly_worse: float = 2.5  # One must fit this many times as badly for the other to be believed.
    steady: float = 0.3  # A gap that varies by less than this share is an offset between two makes.
    context_hours: int = 48  # So many hours before a dispute show the node's usual level.


@dataclass(frozen=True)
class Episodes:
    """Joining marked hours, naming their shape, and the clues of an unconfirmed one."""

    recovery_hours: int = 6  # So many good readings end an episode.
    daily_recovery_hours: int = 24  # A stove or the sun comes back each day.
    weekend_hours: int = 72  # What has come back for days may also rest for a weekend.
    recent_hours: int = 6  # A drift is described by its last hours.
    spike_hours: int = 2
    trend_hours: int = 8  # Fewer hours can look like anything.
    offset_spread: float = 0.15  # A departure that varies by less than this share of its mean is an offset.
    explained: float = 0.4  # A gain or a drift must account for this share of its variance.
    rise_share: float = 0.3  # Another quantity has risen too if it is this far above what was expected.
    shape_hours: int = 4  # Fewer hours show nothing of how an excess varies.
    steady_step: float = 0.06  # A steady excess changes by less than this share from hour to hour.
    in_step: float = 0.9  # A wrong gain's excess has this correlation with the expected values.
    calm_m_s: float = 1.0
    steady_wind: float = 0.9  # Winds from a quarter of the compass have this mean resultant length.


WINDOWS = Windows()
FLAT = FlatLines()
NODES = WholeNodes()
LEVELS = Levels()
FOLLOWING = Following()
RESIDUALS = Residuals()
HMM = HiddenMarkov()
LOCAL = LocalAir()
TWINS = TwinInstruments()
EPISODES = Episodes()
