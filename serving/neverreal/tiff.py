"""What a TIFF's tags say of its samples, where Pillow ignores it or gives up."""

import contextlib
import functools
import io
import math
import re
from typing import Any, NamedTuple

from PIL import TiffImagePlugin
from PIL.ExifTags import Base as Tag
from PIL.TiffImagePlugin import II, MM, ImageFileDirectory_v2, TiffImageFile

SIGNATURES = tuple(TiffImagePlugin.PREFIXES)
UNSIGNED, SIGNED, FLOAT = 1, 2, 3
WHITE_IS_ZERO, BLACK_IS_ZERO = 0, 1
_RGB = 2
_BY_PLANE = 2
_GDAL_NODATA = 42113

# Pillow's mode and raw mode for each deep grey; the braces take the byte order.
_GREYS = {
    (UNSIGNED, 12): ("I;16", "I;12"),
    (UNSIGNED, 16): ("I;16", "I;16{}"),
    (UNSIGNED, 32): ("I", "I;32{}S"),
    (SIGNED, 16): ("I", "I;16{}S"),
    (SIGNED, 32): ("I", "I;32{}S"),
    (FLOAT, 32): ("F", "F;32{}F"),
    (FLOAT, 64): ("F", "F;64{}F"),
}


class Kind(NamedTuple):
    order: bytes
    photometric: int
    number: int  # UNSIGNED, SIGNED or FLOAT
    bits: int
    bands: int

    def __str__(self) -> str:
        number = {SIGNED: " signed", FLOAT: " floating-point"}.get(self.number, "")
        bands = "RGB" if (self.photometric, self.bands) == (_RGB, 3) else f"{self.bands}-band"
        return f"a TIFF of {bands} {self.bits}-bit{number} samples"


def kind_of(tags: ImageFileDirectory_v2) -> Kind:
    return Kind(
        tags.prefix,
        tags.get(Tag.PhotometricInterpretation, BLACK_IS_ZERO),
        _first(tags, Tag.SampleFormat, UNSIGNED),
        _first(tags, Tag.BitsPerSample, 1),
        tags.get(Tag.SamplesPerPixel, 1),
    )


def unread_kind(data: bytes) -> Kind | None:
    """Of a file that Pillow would not open, if its tags are whole."""
    with contextlib.suppress(Exception):
        tags = ImageFileDirectory_v2(data[: 16 if data[2] == 43 else 8])
        stream = io.BytesIO(data)
        stream.seek(tags.next)
        tags.load(stream)
        kind = kind_of(tags)
        ordinary = (kind.number, kind.bits) == (UNSIGNED, 8) and kind.bands in (1, 3)
        if not ordinary and (Tag.StripByteCounts in tags or Tag.TileByteCounts in tags):
            return kind
    return None


@functools.cache
def register_greys() -> frozenset[Kind]:
    """Teaches Pillow the byte orders and polarities that its table lacks, and returns them."""
    added = set()
    for (number, bits), (mode, raw) in _GREYS.items():
        for order in (II, MM):
            for photometric in (WHITE_IS_ZERO, BLACK_IS_ZERO):
                key: Any = (order, photometric, (number,), 1, (bits,), ())
                if key not in TiffImagePlugin.OPEN_INFO:
                    TiffImagePlugin.OPEN_INFO[key] = (mode, raw.format("B" * (order == MM)))
                    added.add(Kind(order, photometric, number, bits, 1))
    return frozenset(added)


def loses_bands(image: TiffImageFile) -> bool:
    """Pillow opens a stack of planes as its first band, or its first three."""
    return kind_of(image.tag_v2).bands > len(image.getbands()) + 1  # one spare may be padding


def stacked_pages(image: TiffImageFile) -> int:
    """How many bands or slices tifffile, ImageJ or OME stored as pages."""
    description = str(image.tag_v2.get(Tag.ImageDescription, ""))[:10_000]
    if not image.is_animated:
        return 1
    if shape := re.match(r'{"shape": \[([\d, ]{1,80})]', description):
        samples = image.width * image.height * kind_of(image.tag_v2).bands
        return math.prod(map(int, re.findall(r"\d+", shape[1]))) // samples
    counts = re.findall(r'(?:\nimages=| Size[CZT]=")(\d{1,9})', description)[:3]
    return math.prod(map(int, counts)) // kind_of(image.tag_v2).bands


def mend_unpacking(image: TiffImageFile) -> None:
    """Pillow swaps the bytes of compressed big-endian numbers twice, and takes planes as 8-bit."""
    kind = kind_of(image.tag_v2)
    planes = image.tag_v2.get(Tag.PlanarConfiguration) == _BY_PLANE
    for index, tile in enumerate(image.tile):
        assert isinstance(tile.args, tuple)
        raw, *others = tile.args
        packed = tile.codec_name == "libtiff"
        if kind.bands == 1 and (kind.number, kind.bits) in _GREYS and (packed or planes):
            order = "N" if packed else "B" * (kind.order == MM)
            raw = _GREYS[kind.number, kind.bits][1].format(order)
        elif kind.bits == 16 and planes and not packed:
            raw += ";16B" if kind.order == MM else ";16L"
        image.tile[index] = tile._replace(args=(raw, *others))


def hides_low_bytes(image: TiffImageFile) -> bool:
    """Pillow gives only the high bytes of compressed 16-bit planes."""
    return image.tag_v2.get(Tag.PlanarConfiguration) == _BY_PLANE and image.use_load_libtiff


def declared_white(tags: ImageFileDirectory_v2) -> int | None:
    """Cameras state 10, 12 or 14 bits in 16 as the largest value; other values are statistics."""
    kind = kind_of(tags)
    stated = _first(tags, Tag.MaxSampleValue, 0)
    if kind.number != UNSIGNED or kind.bits > 16:
        return None
    return stated if stated >= 255 and not stated & (stated + 1) else 2**kind.bits - 1


def no_data(tags: ImageFileDirectory_v2) -> float | None:
    try:
        return float(tags[_GDAL_NODATA])
    except (KeyError, TypeError, ValueError):
        return None


def _first(tags: ImageFileDirectory_v2, tag: int, default: int) -> int:
    value = tags.get(tag, default)
    return int(value[0] if isinstance(value, tuple) else value)
