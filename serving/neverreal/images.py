"""The one image decoder, shared by training and serving."""

import functools
import io
import math
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

from neverreal import jpeg
from neverreal.errors import NeverrealError
from neverreal.levels import Levels

if TYPE_CHECKING:
    from PIL.ImageCms import ImageCmsTransform

Picture = NDArray[np.uint8]

MAX_PIXELS = 80_000_000
MAX_SIDE = 65_535
# Named one by one because some of Pillow's other readers start external programs.
FORMATS = ("JPEG", "PNG", "GIF", "BMP", "PPM", "WEBP", "AVIF", "TIFF", "JPEG2000", "PSD")
SUFFIXES = frozenset(
    ".avif .bmp .gif .heic .heif .jfif .jp2 .jpe .jpeg .jpg .pbm .pgm .png .ppm .psd .tga .tif "  # noqa: SIM905
    ".tiff .webp".split()
)

_PIXEL_LIMIT = f"{MAX_PIXELS // 10**6} megapixels and {MAX_SIDE:,} pixels a side"
_PNG = b"\x89PNG"
_MOST_PACKED_CHUNKS = 8  # Pillow unpacks each profile or text, to a megabyte, as it opens a PNG
_STREAMS = "neverreal.streams"
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class ImageError(NeverrealError):
    """The bytes cannot be used as a picture."""


class NotAnImage(ImageError):
    pass


class ImageTooLarge(ImageError):
    pass


def decode(data: bytes, size: int, levels: Levels | None = None) -> Picture:
    """The whole picture, upright, in sRGB on white, fitted into uint8 (size, size, 3)."""
    return square(open_image(data), size, levels)


def open_image(data: bytes) -> Image.Image:
    """The first half of `decode`: reads only the header, and applies the limits."""
    if not data:
        raise ImageError("The image is empty (0 bytes); send or save it again.")
    if data.startswith(_PNG) and data.count(b"iCCP") > _MOST_PACKED_CHUNKS:
        raise _explained(OSError("it has more than one colour profile"))
    formats: tuple[str, ...] = FORMATS
    if data[4:8] == b"ftyp":
        _register_heif()
        formats = ("AVIF", "HEIF")
    try:
        stream = _Impatient(data) if len(data) > _Impatient.READS else io.BytesIO(data)
        image = Image.open(stream, formats=(*formats, "TGA"))
    except UnidentifiedImageError:
        for name in formats:  # TGA is left out because it has no signature
            has_signature = Image.OPEN[name][1]
            if len(data) >= 4 and has_signature and has_signature(data[:16]):
                raise _explained(OSError(f"unreadable {name} header")) from None
        raise NotAnImage(
            "This is not an image in a known format; "
            "use JPEG, PNG, WebP, AVIF, HEIC, GIF, TIFF or BMP."
        ) from None
    except Exception as error:
        raise _explained(error) from error
    if image.width * image.height > MAX_PIXELS or max(image.size) > MAX_SIDE:
        raise ImageTooLarge(
            f"The image is {image.width}×{image.height} pixels and the limit is {_PIXEL_LIMIT}; "
            "shrink it."
        )
    if isinstance(stream, _Impatient):
        stream.reads_left = math.inf
    if image.format in ("JPEG", "MPO"):
        whole = jpeg.first_scan_is_whole(data, len(image.getbands()))
        image.info[_STREAMS] = whole and not image.info.get("progressive")
        if not image.info[_STREAMS] and jpeg.has_too_many_scans(data):
            raise _explained(OSError(f"it has over {jpeg.MAX_SCANS} scans"))
    return image


def opens_quickly(data: bytes) -> bool:
    """False for kinds of file that can take long to open or decode, however small they are."""
    if data.startswith(_PNG):
        return data.count(b"TXt") <= _MOST_PACKED_CHUNKS
    return data.startswith(b"\xff\xd8") or data[8:12] == b"WEBP"


def decoding_cost(image: Image.Image) -> int:
    """In pixels. A JPEG of one scan is never held at full size, and takes an eighth as long."""
    return image.width * image.height // (8 if image.info.get(_STREAMS) else 1)


def square(image: Image.Image, size: int, levels: Levels | None = None) -> Picture:
    """The second half of `decode`."""
    try:
        return _padded(np.asarray(_shrunk(image, size)), size)
    except Exception as error:
        raise _explained(error) from error


def _explained(error: Exception) -> ImageError:
    """Takes any exception because the codecs raise a dozen types for a damaged file."""
    if isinstance(error, Image.DecompressionBombError):
        return ImageTooLarge(f"The image is past the limit of {_PIXEL_LIMIT}; shrink it.")
    cause = " ".join(str(error).split()) or type(error).__name__
    return ImageError(f"The image is truncated or damaged ({cause}); send or save it again.")


class _Impatient(io.BytesIO):
    """Ends a header that Pillow would search byte by byte through megabytes of junk."""

    READS = 100_000
    reads_left: float = READS

    def read(self, size: int | None = -1) -> bytes:
        self.reads_left -= 1
        if self.reads_left < 0:
            raise OSError("its header does not end")
        return super().read(size)


@functools.cache
def _register_heif() -> None:
    import pi_heif

    pi_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)


def _padded(picture: Picture, size: int) -> Picture:
    """Centred on the median colour of its edge. Squeezing it would change the shapes in it."""
    height, width, _ = picture.shape
    if height == width:
        return picture
    edge = np.concatenate([picture[0], picture[-1], picture[:, 0], picture[:, -1]])
    padded = np.empty((size, size, 3), np.uint8)
    padded[:] = np.tile(np.sort(edge, 0, kind="stable")[len(edge) // 2], (size, 1))
    top, left = (size - height) // 2, (size - width) // 2
    padded[top : top + height, left : left + width] = picture
    return padded


def _fitted(shape: tuple[float, float], size: float) -> tuple[int, int]:
    width, height = shape
    scale = size / max(width, height)
    return max(1, round(width * scale)), max(1, round(height * scale))


def _shrunk(image: Image.Image, size: int) -> Image.Image:
    """Upright and in sRGB, with `size` pixels along its longer side."""
    # A JPEG decodes straight to a half, a quarter or an eighth, several times faster. Falling a
    # few pixels short is not worth four times the pixels.
    draft = image.draft("RGB", _fitted(image.size, size * 0.95))
    image.load()
    turn = _turn(image)
    profile = image.info.get("icc_profile")
    if image.mode == "CMYK":
        image, profile = _in_srgb(image, profile), None
    image = _opaque_rgb(image)
    # A draft's last row and column are partly padding, so its box has to be applied unturned.
    if turn is not None and not draft:
        image = image.transpose(turn)
    box = draft[1] if draft else None
    fitted = _fitted(box[2:] if box else image.size, size)
    image = image.resize(fitted, Image.Resampling.BICUBIC, box, reducing_gap=3)
    if turn is not None and draft:
        image = image.transpose(turn)
    return _in_srgb(image, profile)


def _turn(image: Image.Image) -> Image.Transpose | None:
    try:
        return _UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # viewers show a picture whose EXIF is damaged, so it is accepted too
        return None


def _opaque_rgb(image: Image.Image) -> Image.Image:
    if image.mode == "F" or image.mode.startswith("I"):
        image = _eight_bit(image)
    if image.has_transparency_data:
        layer = image if image.mode == "RGBA" else image.convert("RGBA")
        image = Image.new("RGB", layer.size, "white")
        image.paste(layer, mask=layer)
    return image if image.mode == "RGB" else image.convert("RGB")


def _eight_bit(image: Image.Image) -> Image.Image:
    """Scales deep greyscale, which Pillow's own conversion would clip to white."""
    levels = np.nan_to_num(np.array(image, dtype=np.float32), copy=False, posinf=0, neginf=0)
    if image.mode.startswith("I;16"):
        white = 65_535
    else:  # 32-bit files state no range
        brightest = levels.max()
        white = next((top for top in (1, 255, 65_535) if brightest <= top * 1.001), 2**31)
    if "transparency" in image.info:
        levels[levels == image.info["transparency"]] = white
    levels *= 255 / white
    return Image.fromarray(levels.round(out=levels).clip(0, 255, out=levels).astype(np.uint8))


def _in_srgb(image: Image.Image, profile: object) -> Image.Image:
    transform = _to_srgb(profile, image.mode) if profile and isinstance(profile, bytes) else None
    return transform.apply(image) if transform else image


@functools.lru_cache(maxsize=4)
def _to_srgb(profile: bytes, mode: str) -> "ImageCmsTransform | None":
    """None for sRGB itself, and for a profile that is damaged or meant for another mode."""
    from PIL import ImageCms

    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if (source.profile.profile_description or "").startswith("sRGB IEC"):
            return None
        return ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
    except (OSError, ImageCms.PyCMSError):
        return None
