"""What the last examination found out about each sensor model."""

from msgspec import Struct

from airquilt.core.rows import Numbers
from airquilt.core.sensor_models import FORMULA_MODELS, is_corrected_by_maker
from airquilt.store.results import Result


class Agreement(Struct):
    """One figure of the sensors against the references, `before` and `after`, beside the US EPA's target."""

    metric: str
    unit: str
    target: str
    before: float | None
    before_met: bool | None
    after: float | None
    after_met: bool | None


class HeldOutHours(Struct):
    """The means of the references, and of the sensors around them, for each hour from `first_ms`."""

    first_ms: int
    reference: Numbers
    raw: Numbers
    corrected: Numbers


class Station(Struct):
    site: str


class ModelReport(Struct):
    """A model's outdoor sensors in one town. `by_station` is whether stations were held out, or else days."""

    model: str
    quantity: str
    sensors: int
    outcome: str
    references: list[Station] = []
    by_station: bool = False
    averaging_hours: int = 1
    metrics: list[Agreement] = []
    hours: HeldOutHours | None = None

    @property
    def applied(self) -> bool:
        return self.outcome in ("applied", "carried")

    @property
    def has_formula(self) -> bool:
        return self.model in FORMULA_MODELS and self.quantity == "pm25"


class Drifted(Struct):
    """A node's readings over its neighbours' of the same model: in the last week, and in the first of the month."""

    node: str
    model: str
    quantity: str
    ratio: float
    ratio_before: float | None


class CorrectionReport(Result):
    kind = "correction"
    hour_ms: int
    models: list[ModelReport]
    drifted: list[Drifted]

    def uncorrected(self, quantity: str) -> bool:
        """Whether some of this quantity's sensors have neither a reference nor a formula to go by."""
        return any(
            each.outcome == "no reference" and not each.has_formula and not is_corrected_by_maker(each.model)
            for each in self.models
            if each.quantity == quantity
        )
