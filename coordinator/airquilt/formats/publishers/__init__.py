"""Publishers' exports. Each reader knows its own by their headings, and gives None for any other table."""

import re
from collections import defaultdict
from collections.abc import Callable
from functools import partial

from airquilt.formats.layout import Cells, ImportOptions, Layout, Series
from airquilt.formats.own import own_layout
from airquilt.formats.publishers.epa import epa
from airquilt.formats.publishers.platforms import airgradient, openaq, sensor_community, uci
from airquilt.formats.publishers.purpleair import purpleair
from airquilt.formats.publishers.smart_citizen import smart_citizen_card, smart_citizen_platform
from airquilt.formats.publishers.uk_air import uk_air
from airquilt.formats.table import Table

READERS = {
    "a Smart Citizen SD card": smart_citizen_card,
    "a Smart Citizen export": smart_citizen_platform,
    "a sensor.community archive": sensor_community,
    "a PurpleAir export": purpleair,
    "a US EPA export": epa,
    "an OpenAQ export": openaq,
    "a UK-AIR export": uk_air,
    "an AirGradient export": airgradient,
    "the UCI Air Quality set": uci,
}
_WHOLE_NUMBER = re.compile(r"^(\d+)[.,]0+$")


def find_layout(table: Table, given: ImportOptions) -> Layout:
    for kind, reader in READERS.items():
        if layout := reader(table, given):
            layout.notes.insert(0, f"read as {kind}")
            # A file named by its date alone is one of many, each of which would become a station.
            stem = given.file.removesuffix(".gz").rpartition(".")[0]
            if not layout.station and sum(map(str.isalpha, stem)) > 2:
                layout.station = stem
            layout.describe = partial(_with_whole_codes, layout.describe)
            return layout
    return own_layout(table, given)


def _with_whole_codes(describe: Callable[[Cells], Series], cells: Cells) -> Series:
    """Publishers' ids and codes are whole numbers, but pandas saves a column that has a gap as 8.0."""
    return describe(defaultdict(str, {role: _WHOLE_NUMBER.sub(r"\1", cell) for role, cell in cells.items()}))
