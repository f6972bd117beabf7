"""Deep images, written byte by byte because Pillow cannot write most of them."""

import struct
import zlib

import numpy as np

from tests.serving.pictures import raw_png


def png16(values):
    colour = {1: 0, 2: 4, 3: 2, 4: 6}[np.atleast_3d(values).shape[2]]
    rows = b"".join(b"\0" + row.tobytes() for row in values.astype(">u2"))
    return raw_png(values.shape[1], values.shape[0], 16, colour, rows)


def tiff(values, order="<", deflate=False, planes=False, bits=None, tags=None):
    values = np.atleast_3d(values).astype(values.dtype.newbyteorder(order))
    height, width, bands = values.shape
    parts = list(np.moveaxis(values, 2, 0)) if planes else [values]
    strips = [_packed(part, bits) if bits else part.tobytes() for part in parts]
    strips = [zlib.compress(strip) if deflate else strip for strip in strips]
    lengths = [len(strip) for strip in strips]
    fields = {
        256: [width],
        257: [height],
        258: [bits or 8 * values.itemsize] * bands,
        259: [8 if deflate else 1],
        262: [2 if bands == 3 else 1],
        273: [8 + sum(lengths[:i]) for i in range(len(strips))],
        277: [bands],
        278: [height],
        279: lengths,
        284: [2 if planes else 1],
        339: ["uif".index(values.dtype.kind) + 1] * bands,
        **({338: [0] * (bands - 1)} if bands > 3 else {}),
        **(tags or {}),
    }
    body, directory = b"".join(strips), b""
    for tag, value in sorted(fields.items()):
        kind, code = (2, "B") if isinstance(value, bytes) else (4, "I")
        content = struct.pack(f"{order}{len(value)}{code}", *value)
        if len(content) > 4:
            body, content = body + content, struct.pack(f"{order}I", 8 + len(body))
        directory += struct.pack(f"{order}HHI", tag, kind, len(value)) + content.ljust(4, b"\0")
    head = (b"II" if order == "<" else b"MM") + struct.pack(f"{order}HI", 42, 8 + len(body))
    return head + body + struct.pack(f"{order}H", len(fields)) + directory + bytes(4)


def _packed(values, bits):
    digits = (values.astype(int)[..., None] >> np.arange(bits)[::-1]) & 1
    return np.packbits(digits.reshape(len(values), -1), axis=1).tobytes()
