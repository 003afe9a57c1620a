"""The node's SQLite cache: every reading stays here until the space is needed."""

from airquilt_agent.cache.cache import Cache
from airquilt_agent.cache.file import CACHE_NAME
from airquilt_agent.cache.rows import Reading, Stream

__all__ = ["CACHE_NAME", "Cache", "Reading", "Stream"]
