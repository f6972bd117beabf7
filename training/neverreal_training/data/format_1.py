"""DATA as it was read for run folders of format 1, which go on with the split they began with."""

import re

import numpy as np
from PIL import Image
from PIL.TiffImagePlugin import TiffImageFile

from neverreal import images, tiff
from neverreal_training.data.dataset import Split
from neverreal_training.data.entries import SPLIT_WORDS, Layout, split_named
from neverreal_training.data.readers.folders import class_folders, layout_of
from neverreal_training.data.readers.given import Given

_SPLIT_NAME = re.compile(
    rf"(?:\w+[_-])?{SPLIT_WORDS}(?:[ _-]?(?:set|data|dataset|images|split))?", re.IGNORECASE
)
_REFUSED = "This run began without it, because it could not be read then."


def read_layout(given: Given) -> Layout:
    return layout_of(given, *class_folders(given.top, _split_of))


def _split_of(name: str) -> Split | None:
    return split_named(name, _SPLIT_NAME)


def open_image(data: bytes) -> Image.Image:
    """Opaque on white, and in 8 bits by the range of its number type alone."""
    image = images.open_unmended(data)
    is_tiff = isinstance(image, TiffImageFile)
    if image.width * image.height > images.MAX_PIXELS or (
        isinstance(image, TiffImageFile) and tiff.kind_of(image.tag_v2) in tiff.register_greys()
    ):
        raise images.ImageError(_REFUSED)
    deep = image.mode[0] in "IF"
    if image.mode == "CMYK" or not (deep or is_tiff or image.has_transparency_data):
        return image
    with images.explaining(image):
        image.load()
        plain = _eight_bit(image) if deep else image
        if plain.has_transparency_data:
            layer = plain.convert("RGBA")
            plain = Image.new("RGB", layer.size, "white")
            plain.paste(layer, mask=layer)
        plain = plain.copy()
    plain.info = {name: value for name, value in image.info.items() if name != "transparency"}
    return plain


def _eight_bit(image: Image.Image) -> Image.Image:
    values = np.nan_to_num(np.array(image, dtype=np.float32), copy=False, posinf=0, neginf=0)
    tops = (65_535,) if image.mode.startswith("I;16") else (1, 255, 65_535)
    white = next((top for top in tops if values.max() <= top * 1.001), 2**31)
    if "transparency" in image.info:
        values[values == image.info["transparency"]] = white
    values *= 255 / white
    return Image.fromarray(values.round().clip(0, 255).astype(np.uint8))
