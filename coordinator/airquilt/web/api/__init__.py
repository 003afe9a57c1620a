"""The JSON API: a blueprint for each subject. A view only translates."""

from importlib import import_module

SUBJECTS = (
    *("network", "nodes", "maps", "alerts", "analysis", "history", "statistics", "calibration", "plan"),
    *("publishing", "data", "devices", "feeds", "jobs", "people"),
)
BLUEPRINTS = [import_module(f"{__name__}.{subject}").blueprint for subject in SUBJECTS]
