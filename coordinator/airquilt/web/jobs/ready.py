"""What a spare process loads while it waits. Loading these takes far longer than most answers do."""

from airquilt.services.history import comparison, faults, mean_map, past_maps, summary  # noqa: F401
from airquilt.services.statistics import exposure, gaps, sites  # noqa: F401
from airquilt.web.jobs.process import run_job as run_job
