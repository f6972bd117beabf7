"""Dropping a PNG's text or profile if too long for Pillow, which would refuse the whole file."""

import zlib

from PIL.PngImagePlugin import MAX_TEXT_CHUNK

_LEAST_PACKED = MAX_TEXT_CHUNK // 1100  # deflate shrinks nothing by more
_MOST_UNPACKED = 8
_MOST_CHUNKS = 100_000


def without_long_text(data: bytes) -> bytes:
    """Shorter text stays, because it may hold the orientation."""
    if b"TXt" not in data and b"iCCP" not in data:
        return data
    kept: list[bytes] = []
    start, position, unpacked = 0, 8, 0
    for _ in range(_MOST_CHUNKS):
        length = int.from_bytes(data[position : position + 4])
        end = position + 12 + length
        if end > len(data):
            break
        kind = data[position + 4 : position + 8]
        if kind in (b"zTXt", b"iTXt", b"iCCP") and length >= _LEAST_PACKED:
            unpacked += 1
            if unpacked > _MOST_UNPACKED or _too_long(kind, data[position + 8 : end - 4]):
                kept.append(data[start:position])
                start = end
        position = end
    return b"".join([*kept, data[start:]]) if kept else data


def _too_long(kind: bytes, content: bytes) -> bool:
    fields = content.partition(b"\0")[2]
    packed = fields[2:].split(b"\0", 2)[-1] if kind == b"iTXt" else fields[1:]
    try:
        return len(zlib.decompressobj().decompress(packed, MAX_TEXT_CHUNK)) == MAX_TEXT_CHUNK
    except zlib.error:  # not packed at all
        return False
