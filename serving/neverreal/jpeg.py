"""What a JPEG's scans say about its cost and its completeness, which Pillow does not tell."""

import itertools
import re

# Every scan is a pass over the whole picture. Progressive files have about ten.
MAX_SCANS = 100
_SCAN_HEADER = re.compile(rb"\xff\xda\x00(?:\x08\x01|\x0a\x02|\x0c\x03|\x0e\x04)")
_END = b"\xff\xd9"
_READ_AHEAD = 8  # bytes that libjpeg wants beyond the last block


def first_scan_is_whole(data: bytes, components: int) -> bool:
    """Whether it holds every colour component. False too if the segments before it are untidy."""
    position = 2
    while data[position : position + 1] == b"\xff":
        if data[position + 1 : position + 2] == b"\xda":
            return data[position + 4 : position + 5] == bytes([components])
        position += 2 + int.from_bytes(data[position + 2 : position + 4])
    return False


def has_too_many_scans(data: bytes) -> bool:
    return any(itertools.islice(_SCAN_HEADER.finditer(data), MAX_SCANS, None))


def with_an_end(data: bytes) -> bytes:
    """Lets a file that lacks only its end marker decode, and one that lacks more still fail.

    Given the marker itself, libjpeg would make up whatever part of the picture is missing.
    """
    if data.endswith(_END):
        return data
    return data + (_END if _has_every_progressive_scan(data) else bytes(_READ_AHEAD))


def _has_every_progressive_scan(data: bytes) -> bool:
    begun: set[tuple[int, int]] = set()
    finished: set[tuple[int, int]] = set()
    for header in itertools.islice(_SCAN_HEADER.finditer(data), MAX_SCANS):
        count = header[0][-1]
        fields = data[header.end() : header.end() + 2 * count + 3].ljust(2 * count + 3, b"\xff")
        first, last, precision = fields[-3:]
        if (first, last) == (0, 63):  # a sequential scan, such as a thumbnail's
            continue
        components = fields[:-3:2]
        begun.update(itertools.product(components, range(64)))
        if not precision & 15:
            finished.update(itertools.product(components, range(first, last + 1)))
    return bool(begun) and begun <= finished
