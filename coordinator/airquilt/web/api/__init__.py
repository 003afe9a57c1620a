"""The JSON API: a blueprint for each subject. A view only translates."""

from airquilt.web.api import (
    alerts,
    analysis,
    calibration,
    data,
    devices,
    feeds,
    history,
    jobs,
    maps,
    network,
    nodes,
    people,
    plan,
    publishing,
    statistics,
)

BLUEPRINTS = [
    module.blueprint
    for module in (
        network,
        nodes,
        maps,
        alerts,
        analysis,
        history,
        statistics,
        calibration,
        plan,
        publishing,
        data,
        devices,
        feeds,
        jobs,
        people,
    )
]
