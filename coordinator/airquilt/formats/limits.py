"""Limits that keep a small file from asking for endless time or memory. `docs/files.md` states them."""

from airquilt_agent.protocol.errors import InputError

MAX_LINE = 250_000  # Characters; room for the widest table.
MAX_ROWS = 1 << 20  # A spreadsheet's own limit. It may save them all, however few are filled.
MAX_SITES, MAX_SITE_CELLS = 500_000, 20_000_000  # A list of sites is held whole.
# Tables pack to about a tenth, and the most repetitive to a hundredth. One repeated byte packs to a thousandth.
MAX_PACKING = 200
SMALL_BYTES = 8_000_000  # So few do no harm, however well they pack.
UNPACK = "if that is right, unpack it first"


def check_packing(name: str, packed: int, unpacked: int, remedy: str = UNPACK) -> None:
    if unpacked > max(SMALL_BYTES, MAX_PACKING * packed):
        raise InputError(
            f"{name} unpacks to over {MAX_PACKING} times its size, which real data does not; {remedy}"
        )


def check_site_count(name: str, sites: int, columns: int) -> None:
    if sites > MAX_SITES or sites * columns > MAX_SITE_CELLS:
        raise InputError(
            f"{name} has over {MAX_SITES:,} sites or {MAX_SITE_CELLS:,} cells; keep the rows and columns that you need"
        )
