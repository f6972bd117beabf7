"""Writing pictures out: sheets of them, and PNG files."""

import math
import struct

import numpy as np
from isal import isal_zlib

from neverreal.images import Picture


def sheet(pixels: Picture, columns: int | None = None) -> Picture:
    """Tiles (N, height, width, 3) in rows, near square by default; spare cells are white."""
    count, height, width, _ = pixels.shape
    columns = columns or math.ceil(math.sqrt(count))
    rows = math.ceil(count / columns)
    cells = np.full((rows * columns, height, width, 3), 255, np.uint8)
    cells[:count] = pixels
    grid = cells.reshape(rows, columns, height, width, 3).swapaxes(1, 2)
    return grid.reshape(rows * height, columns * width, 3)


def encode_png(picture: Picture) -> bytes:
    """A uint8 (height, width, 3) picture as a PNG."""
    # The size of Pillow's quickest setting in an eighth of the time: one filter, ISA-L's deflate.
    height, width, _ = picture.shape
    rows = picture.reshape(height, width * 3)
    filtered = np.empty((height, 1 + width * 3), np.uint8)
    filtered[:, 0] = 2  # the "up" filter: each row minus the row above
    filtered[0, 1:] = rows[0]
    np.subtract(rows[1:], rows[:-1], out=filtered[1:, 1:])
    chunks = (
        b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0),
        b"IDAT" + isal_zlib.compress(filtered.data, 1),
        b"IEND",
    )
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", isal_zlib.crc32(chunk))
        for chunk in chunks
    )
