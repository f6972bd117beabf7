"""An image's stored values, of any depth, and their conversion to 8 bits."""

import io
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFile
from PIL.TiffImagePlugin import TiffImageFile

from neverreal import tiff
from neverreal.levels import Levels

# Files of signed, 32-bit or floating-point numbers state no range; these are the usual ones.
USUAL_WHITES = (1, 255, 4095, 65_535)
# Dead and hot pixels do not count towards an image's range.
_STRAY_SHARE = 0.001
_MOST_MEASURED = 2**18
# Data of 8 bits gets a scale only if it all lies below a quarter of the range, so a picture this
# bright has been scaled already: a generated one, for instance.
_ALREADY_SCALED = 128
_OTHER_BYTE = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}


class Unsupported(Exception):
    """A sound file that we cannot read. The message says what it is."""


@dataclass(frozen=True)
class Samples:
    values: NDArray[np.float32]  # (height, width) or (height, width, 3); NaN where there is no data
    white: int | None  # the largest value that the file can hold, if it states a range
    inverted: bool = False
    alpha: Image.Image | None = None

    def extent(self) -> tuple[float, float]:
        step = int((self.values.size / _MOST_MEASURED) ** 0.5) | 1
        some = self.values[::step, ::step]
        if self.alpha is not None:
            some = some[np.asarray(self.alpha)[::step, ::step] > 0]
        some = some[np.isfinite(some)]
        if not some.size:
            return 0.0, 0.0
        low, high = np.quantile(some, [_STRAY_SHARE, 1 - _STRAY_SHARE], method="nearest")
        return (float(low), float(high)) if low < high else (float(some.min()), float(some.max()))


def is_deep(image: Image.Image) -> bool:
    """Whether it is anything but unsigned 8-bit. Ask before the image is loaded."""
    if isinstance(image, TiffImageFile) and tiff.kind_of(image.tag_v2).number == tiff.SIGNED:
        return True
    return image.mode[0] in "IF" or _is_deep_colour(image)


def own_levels(low: float, high: float, white: int | None) -> Levels:
    """The scale of one image alone, from its extent and its declared white."""
    if white is None and low >= -0.02 * high:
        white = next((top for top in USUAL_WHITES if high <= top * 1.02), None)
    return Levels(0, white) if white else Levels(low, max(high, low + abs(low) * 1e-6))


def eight_bit(image: Image.Image, levels: Levels | None) -> Image.Image:
    """Takes an image that is not yet loaded. Pillow's own conversion clips deep grey to white."""
    if not is_deep(image):
        return image if levels is None or levels.deep else _brightened(image, levels)
    levels = levels if levels and levels.deep else None
    if levels is None and _is_deep_colour(image) and _white(image) == 65_535:
        return image  # Pillow keeps the high bytes
    samples = samples_of(image)
    white = samples.white
    levels = levels or (Levels(0, white) if white else own_levels(*samples.extent(), None))
    values = samples.values
    with np.errstate(over="ignore"):
        values -= levels.black
        values *= 255 / (levels.white - levels.black)
    np.nan_to_num(values, copy=False, posinf=0, neginf=0)
    pixels = values.round(out=values).clip(0, 255, out=values).astype(np.uint8)
    scaled = Image.fromarray(255 - pixels if samples.inverted else pixels)
    if samples.alpha is not None:
        scaled.putalpha(samples.alpha)
    return scaled


def samples_of(image: Image.Image) -> Samples:
    """Takes an image that is not yet loaded."""
    if not is_deep(image):
        return Samples(np.array(image.convert("RGB"), np.float32), 255)
    white = _white(image)
    if _is_deep_colour(image):
        assert isinstance(image, ImageFile.ImageFile)
        values = _deep_colour(image)
        return Samples(values, white, alpha=image.getchannel("A") if "A" in image.mode else None)
    stored: NDArray[Any] = np.asarray(image)
    if not isinstance(image, TiffImageFile):
        key = image.info.get("transparency")
        alpha = None if key is None else Image.fromarray(stored != key).convert("L")
        return Samples(stored.astype(np.float32), white, alpha=alpha)
    kind = tiff.kind_of(image.tag_v2)
    retyped = {(tiff.SIGNED, 8): np.int8, (tiff.UNSIGNED, 32): np.uint32}
    values = stored.view(retyped.get((kind.number, kind.bits), stored.dtype)).astype(np.float32)
    if (missing := tiff.no_data(image.tag_v2)) is not None:
        with np.errstate(over="ignore"):
            values[values == np.float32(missing)] = np.nan
    return Samples(values, white, inverted=kind.photometric == tiff.WHITE_IS_ZERO)


def _white(image: Image.Image) -> int | None:
    if isinstance(image, TiffImageFile):
        return tiff.declared_white(image.tag_v2)
    # Pillow opens a 16-bit PGM as 32-bit numbers.
    unstated = image.mode == "F" or (image.mode == "I" and image.format != "PPM")
    return None if unstated else 65_535


def _is_deep_colour(image: Image.Image) -> bool:
    if image.format not in ("PNG", "TIFF") or image.mode not in ("RGB", "RGBA"):
        return False
    tiles = getattr(image, "tile", None)
    return bool(tiles and ";16" in _raw_mode(tiles[0].args))


def _raw_mode(arguments: Any) -> str:
    return arguments if isinstance(arguments, str) else arguments[0]


def _deep_colour(image: ImageFile.ImageFile) -> NDArray[np.float32]:
    """Pillow has no 16-bit colour, so a second pass in the other byte order gets the low bytes."""
    assert image.fp is not None and image.format is not None
    image.fp.seek(0)
    twin = Image.open(io.BytesIO(image.fp.read()), formats=[image.format])
    grey = _raw_mode(image.tile[0].args).startswith("LA")
    twin.tile = []
    for tile in image.tile:
        raw = _raw_mode(tile.args)
        other = "RGBA" if grey else raw[:-1] + _OTHER_BYTE[raw[-1]]
        arguments = (other, *tile.args[1:]) if isinstance(tile.args, tuple) else other
        twin.tile.append(tile._replace(args=arguments))
    values = np.asarray(image)[..., :3].astype(np.float32)
    if isinstance(image, TiffImageFile) and tiff.hides_low_bytes(image) and values.max() < 64:
        raise Unsupported("a compressed TIFF that keeps 14 bits or fewer in separate colour planes")
    values *= 256
    values += np.asarray(twin)[..., slice(1, 2) if grey else slice(3)]
    return values


def _brightened(image: Image.Image, levels: Levels) -> Image.Image:
    if image.has_transparency_data or image.mode == "CMYK":
        return image
    image = image.convert("RGB")
    if Samples(np.asarray(image), 255).extent()[1] >= _ALREADY_SCALED:
        return image
    table = (np.arange(256) - levels.black) * 255 / (levels.white - levels.black)
    return image.point(table.round().clip(0, 255).astype(int).tolist() * 3)
