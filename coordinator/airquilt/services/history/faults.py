"""The faults and the unconfirmed episodes of any period, read back from the flags on its hours."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from airquilt.analysis.faults.findings import KINDS, Kind
from airquilt.analysis.faults.traits import sensor_of
from airquilt.analysis.gaps import median
from airquilt.analysis.history.episodes import runs_of
from airquilt.core.times import HOUR_MS
from airquilt.formats import wording
from airquilt.quality.hourly import Hourly
from airquilt.quality.query import query
from airquilt.quality.verdicts import Finding
from airquilt.services.history.answers import Say
from airquilt.services.history.loading import examined, quantities_in
from airquilt.services.history.periods import within_record
from airquilt.services.history.requests import OfPeriod
from airquilt.store import Store
from airquilt_agent.protocol.quantities import units_of

BRIDGE_HOURS = 48  # A fault that comes back daily, as sun on a housing does, is one fault.


def faults_of(store: Store, asked: OfPeriod, say: Say) -> list[Finding]:
    """List them earliest first, cut to the period. Hours that the operator has excluded or restored are not listed."""
    period, of_sensor = examined(store, asked.period(store), say), defaultdict(list)
    newest_ms = within_record(store, None).end_ms
    for quantity in quantities_in(store, period):
        of_sensor[sensor_of(quantity)].append(quantity)
    found = [
        finding
        for quantities in of_sensor.values()
        for finding in _findings(query(store, period, None, quantities), newest_ms)
    ]
    return sorted(found, key=lambda finding: (finding.start_ms, finding.node))


def _findings(hourly: Hourly, newest_ms: int) -> Iterator[Finding]:
    """`hourly` holds one kind of sensor, whose quantities fail together."""
    flag = np.where(hourly.confirmed, Kind.UNCONFIRMED, hourly.flag)
    names, first = hourly.raw.quantities, hourly.span[0]
    outdoors = hourly.clean.values[..., ~hourly.raw.sites.indoor].astype(np.float32)
    typical = median(outdoors, axis=2) if outdoors.size else np.full(flag.shape[:2], np.nan)
    for column, deployment in enumerate(hourly.deployments):
        for code in {*np.unique(flag[..., column]).tolist()} & {*range(1, len(KINDS))}:
            marked = flag[..., column] == code
            for hours in runs_of(np.flatnonzero(marked.any(axis=1)), BRIDGE_HOURS):
                row = int(marked[hours].sum(axis=0).argmax())
                own, end_ms = hours[marked[hours, row]], int(first + hours[-1] + 1) * HOUR_MS
                values, others = hourly.corrected.values[own, row, column], typical[own, row]
                at = np.argsort(np.nan_to_num(np.abs(values - others)))[len(own) // 2]
                evidence = f"It was marked in {wording.count(len(hours), 'hour')}"
                if np.isfinite(values[at]):
                    evidence += (
                        f"; in a typical one, {names[row]} read {values[at]:.4g} {units_of(names[row])[0]}"
                    )
                    evidence += f" and the median site {others[at]:.4g}" * bool(np.isfinite(others[at]))
                yield Finding(
                    node=deployment.node,
                    site=deployment.site.name,
                    quantities=np.compress(marked[hours].any(axis=0), names).tolist(),
                    kind=KINDS[code],
                    start_ms=int(first + hours[0]) * HOUR_MS,
                    end_ms=end_ms,
                    ongoing=end_ms >= newest_ms,
                    evidence=evidence,
                    answer="real" if hourly.confirmed[own, row, column].all() else None,
                )
