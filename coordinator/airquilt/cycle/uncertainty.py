"""How uncertain the map is now, and how uncertain it would be with the advised sensors."""

from typing import Any

from airquilt.cycle.advice import Advice
from airquilt.cycle.plan import Plan
from airquilt.cycle.survey import Survey


def before_and_after(survey: Survey, plan: Plan, advice: Advice) -> dict[str, Any] | None:
    return None
