"""Maps and forecasts as they are stored and shown. Light to import, since the page reads them."""

import io
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from airquilt.analysis.aqi import Standard, standard_named
from airquilt.analysis.grid import Grid
from airquilt.analysis.model import Bools, Floats, NotEnoughData
from airquilt.store import Store, results

AQI = "aqi"
STREETS = "streets"  # The asset that holds the street map, as gzipped GeoJSON with a `credit`.
MAP, PUBLIC_MAP = "map ", "public map "


@dataclass
class Layer:
    """One quantity, or the AQI. Arrays are (hour, cell), NaN where a cell is too far from any station.

    Row `now` is hour `first + now`, counted from 1970; later rows are forecast. For the AQI at `now`,
    `extra` has `dominant` (cell), `partial` (cell) and `probability` (cell, category).
    """

    name: str
    unit: str
    standard: Standard
    grid: Grid
    first: int
    now: int
    mean: Floats
    low: Floats
    high: Floats
    unconfirmed: Bools  # Where the value owes something to an unconfirmed reading.
    extra: dict[str, NDArray[Any]] = field(default_factory=dict)


@dataclass
class SiteForecasts:
    """From hour `origin`, counted from 1970. Bands are (horizon from 1, quantity, site); the AQI is a quantity.

    `borrowed` is (quantity, site, rank): the places in `sites` that each borrowed from, padded with its own.
    """

    origin: int
    sites: list[str]
    nodes: list[str]
    quantities: list[str]
    units: list[str]
    mean: Floats
    low: Floats
    high: Floats
    borrowed: NDArray[np.int32]
    standard: str = ""  # That of its AQI.

    @property
    def bands(self) -> tuple[Floats, Floats, Floats]:
        return self.mean, self.low, self.high

    def lenders(self, row: int, column: int) -> list[str]:
        return [self.sites[at] for at in self.borrowed[row, column].tolist() if at != column]


def pack_arrays(**arrays: Any) -> bytes:
    """Results need no more than single precision."""
    content = io.BytesIO()
    np.savez(content, **{k: v.astype(np.float32) if v.dtype == np.float64 else v for k, v in arrays.items()})
    return content.getvalue()


def unpack_arrays(content: bytes) -> dict[str, NDArray[Any]]:
    with np.load(io.BytesIO(content)) as arrays:
        return dict(arrays)


def save_layers(store: Store, layers: list[Layer], *, prefix: str = MAP, now_ms: int) -> None:
    """These take the place of all earlier ones."""
    packed = [
        pack_arrays(
            mean=layer.mean, low=layer.low, high=layer.high, unconfirmed=layer.unconfirmed, **layer.extra
        )
        for layer in layers
    ]
    with store.writing():
        for layer, arrays in zip(layers, packed, strict=True):
            body = {
                "unit": layer.unit,
                "standard": layer.standard.name,
                "grid": asdict(layer.grid),
                "first": layer.first,
                "now": layer.now,
            }
            results.save(store, prefix + layer.name, body, arrays, now_ms=now_ms)
        results.forget(store, prefix, but=[prefix + layer.name for layer in layers])


def layer_names(store: Store, prefix: str = MAP) -> list[str]:
    return [kind.removeprefix(prefix) for kind in results.kinds(store, prefix)]


def load_layer(store: Store, name: str, prefix: str = MAP) -> Layer:
    with store.snapshot():
        result, content = results.load(store, prefix + name), results.load_arrays(store, prefix + name)
    if result is None or content is None:
        if names := layer_names(store, prefix):
            raise NotEnoughData(
                f"waiting for readings to map {name} from; there are maps of {', '.join(names)}"
            )
        raise NotEnoughData(results.waiting_for(store, "maps"))
    body, arrays = result.body, unpack_arrays(content)
    bands = arrays.pop("mean"), arrays.pop("low"), arrays.pop("high")
    return Layer(
        name,
        body["unit"],
        standard_named(body["standard"]),
        Grid(**body["grid"]),
        body["first"],
        body["now"],
        *bands,
        arrays.pop("unconfirmed"),
        arrays,
    )


def save_forecasts(store: Store, forecasts: SiteForecasts, *, now_ms: int) -> None:
    arrays = {name: value for name, value in vars(forecasts).items() if isinstance(value, np.ndarray)}
    body = {name: value for name, value in vars(forecasts).items() if name not in arrays}
    results.save(store, "forecasts", body, pack_arrays(**arrays), now_ms=now_ms)


def load_forecasts(store: Store) -> SiteForecasts:
    with store.snapshot():
        result, content = results.load(store, "forecasts"), results.load_arrays(store, "forecasts")
    if result is None or content is None:
        raise NotEnoughData(results.waiting_for(store, "forecasts"))
    return SiteForecasts(**(result.body | unpack_arrays(content)))
