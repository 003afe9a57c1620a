"""The store's tables, in a module for each topic. Every module in this folder is part of the schema.

Declaring a table, a column or an index is all it takes for new stores, upgrades, backups and moves to have it.
A column that is added to a released table needs a default or `nullable`, and is made unique by an index.
"""

from importlib import import_module
from pkgutil import iter_modules

from sqlalchemy import Table

from airquilt.store.schema.columns import METADATA


def tables() -> list[Table]:
    """Each comes after those that it refers to."""
    for module in iter_modules(__path__, f"{__name__}."):
        import_module(module.name)
    return METADATA.sorted_tables
