"""The one image decoder, shared by training and serving."""

import functools
import io
import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError
from PIL.JpegImagePlugin import jpeg_factory
from PIL.TiffImagePlugin import TiffImageFile

from neverreal import jpeg, tiff
from neverreal.errors import NeverrealError
from neverreal.levels import Levels
from neverreal.png_text import without_long_text
from neverreal.samples import Unsupported, eight_bit

if TYPE_CHECKING:
    from PIL.ImageCms import ImageCmsTransform

Picture = NDArray[np.uint8]

MAX_PIXELS = 80_000_000
MAX_JPEG_PIXELS = 256_000_000  # it is decoded straight to an eighth of its side
MAX_SIDE = 65_535
# Named one by one because some of Pillow's other readers start external programs.
FORMATS = ("JPEG", "PNG", "GIF", "BMP", "PPM", "WEBP", "AVIF", "TIFF", "JPEG2000", "PSD")
SUFFIXES = frozenset(
    ".avif .bmp .gif .heic .heif .jfif .jp2 .jpe .jpeg .jpg .pbm .pgm .png .ppm .psd .tga .tif "  # noqa: SIM905
    ".tiff .webp".split()
)

PIXEL_LIMIT = (
    f"{MAX_PIXELS // 10**6} megapixels (a JPEG {MAX_JPEG_PIXELS // 10**6}, or half that if "
    f"progressive) and {MAX_SIDE:,} pixels a side"
)
_JPEG = b"\xff\xd8\xff"
_PNG = b"\x89PNG"
_MOST_PACKED_CHUNKS = 8  # Pillow unpacks each profile or text, to a megabyte, as it opens a PNG
_SPARE_BYTES = 2**25
_BYTES_PER_PIXEL = 12  # the most that a codec holds
_NEARLY_WHITE = 232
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
    """The whole picture, upright, in sRGB and opaque, fitted into uint8 (size, size, 3)."""
    return square(open_image(data), size, levels)


def open_image(data: bytes) -> Image.Image:
    """The first half of `decode`: reads only the header, and applies the limits."""
    if data.startswith(_JPEG):
        data = jpeg.with_an_end(data)
    elif data.startswith(_PNG):
        data = without_long_text(data)
    image = open_unmended(data)
    if isinstance(image, TiffImageFile):
        try:
            if tiff.loses_bands(image):
                raise Unsupported(tiff.kind_of(image.tag_v2))
            if (pages := tiff.stacked_pages(image)) > 1:
                raise Unsupported(f"a TIFF stack of {pages:,} bands or slices")
            tiff.mend_unpacking(image)
        except Exception as error:
            raise _explained(error) from error
    return image


def open_unmended(data: bytes) -> Image.Image:
    """As Pillow reads it, within our limits."""
    if not data:
        raise ImageError("The image is empty (0 bytes); send or save it again.")
    if data.startswith(_PNG) and data.count(b"iCCP") > _MOST_PACKED_CHUNKS:
        raise _explained(OSError("it has more than one colour profile"))
    formats: tuple[str, ...] = FORMATS
    if data[4:8] == b"ftyp":
        _register_heif()
        formats = ("AVIF", "HEIF")
    elif data.startswith(tiff.SIGNATURES):
        tiff.register_greys()
    stream = _Impatient(data) if len(data) > _Impatient.READS else io.BytesIO(data)
    try:
        # Image.open would apply Pillow's limit on pixels, which is below a phone's camera.
        is_jpeg = data.startswith(_JPEG)
        image = jpeg_factory(stream) if is_jpeg else Image.open(stream, formats=(*formats, "TGA"))
    except UnidentifiedImageError:
        raise _unidentified(data, formats) from None
    except Exception as error:
        # WebP's decoder takes its memory before it tells the picture's size.
        raise _explained(error, MAX_PIXELS if data[8:12] == b"WEBP" else 0) from error
    if isinstance(stream, _Impatient):
        stream.reads_left = math.inf
    most = MAX_PIXELS
    if is_jpeg:
        whole = jpeg.first_scan_is_whole(data, len(image.getbands()))
        image.info[_STREAMS] = whole and not image.info.get("progressive")
        most = MAX_JPEG_PIXELS // (1 if image.info[_STREAMS] else 2)
    if image.width * image.height > most or max(image.size) > MAX_SIDE:
        raise ImageTooLarge(
            f"The image is {image.width}×{image.height} pixels and the limit is {PIXEL_LIMIT}; "
            "shrink it."
        )
    if is_jpeg and not image.info[_STREAMS] and jpeg.has_too_many_scans(data):
        raise _explained(OSError(f"it has over {jpeg.MAX_SCANS} scans"))
    return image


def opens_quickly(data: bytes) -> bool:
    """False for kinds of file that can take long to open or decode, however small they are."""
    if data.startswith(_PNG):
        return data.count(b"TXt") <= _MOST_PACKED_CHUNKS
    return data.startswith(_JPEG) or data[8:12] == b"WEBP"


def decoding_cost(image: Image.Image) -> int:
    """In pixels. A JPEG of one scan is never held at full size, and takes an eighth as long."""
    return image.width * image.height // (8 if image.info.get(_STREAMS) else 1)


def square(image: Image.Image, size: int, levels: Levels | None = None) -> Picture:
    """The second half of `decode`."""
    return padded(np.asarray(shrunk(image, size, levels)), size)


def shrunk(image: Image.Image, size: int, levels: Levels | None = None) -> Image.Image:
    """`square` before its padding."""
    with explaining(image):
        return _shrunk(image, size, levels)


@contextmanager
def explaining(image: Image.Image) -> Iterator[None]:
    """Turns a failure to decode into an `ImageError`, unless memory ran out."""
    try:
        yield
    except Exception as error:
        raise _explained(error, decoding_cost(image)) from error


def _unidentified(data: bytes, formats: tuple[str, ...]) -> Exception:
    if data.startswith(tiff.SIGNATURES) and (kind := tiff.unread_kind(data)):
        return _explained(Unsupported(kind))
    for name in formats:  # TGA is left out because it has no signature
        has_signature = Image.OPEN[name][1]
        if len(data) >= 4 and has_signature and has_signature(data[:16]):
            return _explained(OSError(f"unreadable {name} header"))
    return NotAnImage(
        "This is not an image in a known format; use JPEG, PNG, WebP, AVIF, HEIC, GIF, TIFF or BMP."
    )


def _explained(error: Exception, pixels: int = 0) -> Exception:
    """Takes any exception because the codecs raise a dozen types for a damaged file."""
    if isinstance(error, Image.DecompressionBombError):
        return ImageTooLarge(f"The image is past the limit of {PIXEL_LIMIT}; shrink it.")
    if isinstance(error, Unsupported):
        return NotAnImage(
            f"This is {error}, which cannot be read; save it as grey, or as 8- or 16-bit RGB."
        )
    if isinstance(error, MemoryError) or not _has_room(pixels):
        return MemoryError("There is not enough memory to decode the image.")
    cause = " ".join(str(error).split()) or type(error).__name__
    return ImageError(f"The image is truncated or damaged ({cause}); send or save it again.")


def _has_room(pixels: int) -> bool:
    """Most codecs report a failed allocation as a broken stream. The pages are never touched."""
    try:
        np.empty(_SPARE_BYTES + _BYTES_PER_PIXEL * pixels, np.uint8)
    except MemoryError:
        return False
    return True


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
    import pillow_heif

    pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)


def padded(picture: Picture, size: int) -> Picture:
    """Centred on the median colour of its edge. Squeezing it would change the shapes in it."""
    height, width, _ = picture.shape
    if height == width:
        return picture
    edge = np.concatenate([picture[0], picture[-1], picture[:, 0], picture[:, -1]])
    canvas = np.empty((size, size, 3), np.uint8)
    canvas[:] = np.tile(np.sort(edge, 0, kind="stable")[len(edge) // 2], (size, 1))
    top, left = (size - height) // 2, (size - width) // 2
    canvas[top : top + height, left : left + width] = picture
    return canvas


def _fitted(shape: tuple[float, float], size: float) -> tuple[int, int]:
    width, height = shape
    scale = size / max(width, height)
    return max(1, round(width * scale)), max(1, round(height * scale))


def _shrunk(image: Image.Image, size: int, levels: Levels | None) -> Image.Image:
    """Upright and in sRGB, with `size` pixels along its longer side."""
    # A JPEG decodes straight to a half, a quarter or an eighth, several times faster. Falling a
    # few pixels short is not worth four times the pixels.
    draft = image.draft("RGB", _fitted(image.size, size * 0.95))
    scaled = eight_bit(image, levels)
    image.load()
    turn = _turn(image)
    profile = image.info.get("icc_profile")
    image = scaled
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
    if image.has_transparency_data:
        layer = image if image.mode == "RGBA" else image.convert("RGBA")
        image = Image.new("RGB", layer.size, "black" if _vanishes_on_white(layer) else "white")
        image.paste(layer, mask=layer)
    return image if image.mode == "RGB" else image.convert("RGB")


def _vanishes_on_white(layer: Image.Image) -> bool:
    """Whether it is a white shape, drawn by its transparency."""
    some = np.asarray(layer.resize((96, 96), Image.Resampling.NEAREST)).reshape(-1, 4)
    alpha = some[:, 3]
    if not alpha.any():  # thin lines
        some = np.asarray(layer).reshape(-1, 4)
        alpha = some[:, 3]
    coloured = alpha[some[:, :3].min(axis=1) < _NEARLY_WHITE].sum() / max(alpha.sum(), 1)
    # A page with rounded corners is mostly white too, but it is hardly transparent.
    return bool(alpha.any() and coloured <= (0.1 if alpha.mean() < 0.9 * 255 else 0))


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
