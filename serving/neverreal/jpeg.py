"""What a JPEG's scans say about the cost of decoding it, which Pillow does not tell."""

import itertools
import re

# Every scan is a pass over the whole picture. Progressive files have about ten.
MAX_SCANS = 100
_SCAN_HEADER = re.compile(rb"\xff\xda\x00(?:\x08\x01|\x0a\x02|\x0c\x03|\x0e\x04)")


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
