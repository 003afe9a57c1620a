"""The pieces of requests, which are in `services.requests`."""

from airquilt.services.requests import *  # noqa: F403
