"""Each module here declares a `KIND` of device, under the module's name. Adding one takes nothing else."""

from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from airquilt.intake.devices.kind import Kind

NAMES = tuple(module.name for module in iter_modules(__path__))


@cache
def kind_named(name: str) -> "Kind":
    kind: Kind = import_module(f"{__name__}.{name}").KIND
    return kind
