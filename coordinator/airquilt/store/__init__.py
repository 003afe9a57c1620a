"""The coordinator's database. All of its SQL is in this package."""

from airquilt.store.database import Store

__all__ = ["Store"]
