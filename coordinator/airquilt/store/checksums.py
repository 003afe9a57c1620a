"""The checksums of stored rows. A row from before they were kept has 0."""

from zlib import crc32


def of_block(channel: int, day: int, dated: int, labels: str) -> int:
    """zlib checks the packed bytes, and their length the count. So this stays the same as a block grows."""
    return crc32(f"{channel} {day} {dated} {labels}".encode())


def of_inbox_row(channel: int, dated: int, labels: str, numbers: bytes, offsets: bytes) -> int:
    return crc32(numbers, crc32(offsets, crc32(f"{channel} {dated} {labels}".encode())))


def of_ranges(text: str) -> int:
    return crc32(text.encode())


def of_means(present: int, labels: str, means: bytes, measured: bytes | None = None) -> int:
    return crc32(measured or b"", crc32(means, crc32(f"{present} {labels}".encode())))


def of_series(label: str, day: int, keys: bytes, means: bytes, measured: bytes | None) -> int:
    return crc32(measured or b"", crc32(means, crc32(keys, crc32(f"{label} {day}".encode()))))
