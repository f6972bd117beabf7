"""One picture, saved in every way that people upload it."""

import io
import struct
import zlib
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms, ImageDraw

TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


def cut_out():
    """Off centre and without symmetry, with black behind its transparent part."""
    image = Image.new("RGBA", (402, 301))
    pen = ImageDraw.Draw(image)
    pen.ellipse((30, 20, 280, 250), fill=(200, 50, 45, 255))
    pen.rectangle((300, 30, 380, 90), fill=(70, 150, 70, 255))
    return image


def picture():
    return Image.alpha_composite(Image.new("RGBA", (402, 301), "white"), cut_out()).convert("RGB")


def saved(image, kind, **options):
    content = io.BytesIO()
    image.save(content, kind, **options)
    return content.getvalue()


def turned(kind, orientation, **options):
    exif = Image.Exif()
    exif[274] = orientation
    return saved(picture().transpose(TURNS[orientation]), kind, exif=exif, **options)


def raw_png(width, height, depth=8, colour=2, rows=b""):
    chunks = (
        b"IHDR" + struct.pack(">IIBBBBB", width, height, depth, colour, 0, 0, 0),
        b"IDAT" + zlib.compress(rows, 1),
        b"IEND",
    )
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )


def deep_png(image, colour):
    levels = (np.asarray(image, np.uint16) * 257).astype(">u2")
    return raw_png(*image.size, 16, colour, b"".join(b"\0" + row.tobytes() for row in levels))


def swapped_profile():
    """A colour profile in which red and blue have changed places, with pixels to match."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    profile = profile.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")
    return saved(Image.merge("RGB", picture().split()[::-1]), "PNG", icc_profile=profile)


def keyed(kind):
    image = cut_out().convert("RGB").quantize(4)
    return saved(image, kind, transparency=image.getpixel((0, 0)))


def animated(kind, **options):
    later = [Image.new("RGB", picture().size, "blue")]
    return saved(picture(), kind, save_all=True, append_images=later, **options)


def grey():
    return picture().convert("L")


LOSSLESS = {
    "transparent png": lambda: saved(cut_out(), "PNG"),
    "transparent webp": lambda: saved(cut_out(), "WEBP", lossless=True),
    "transparent tiff": lambda: saved(cut_out(), "TIFF", compression="tiff_lzw"),
    "colour-keyed png": lambda: saved(cut_out().convert("RGB"), "PNG", transparency=(0, 0, 0)),
    "transparent palette png": lambda: keyed("PNG"),
    "transparent gif": lambda: keyed("GIF"),
    "palette png": lambda: saved(picture().quantize(4), "PNG"),
    "animated gif": lambda: animated("GIF"),
    "animated png": lambda: animated("PNG"),
    "animated webp": lambda: animated("WEBP", lossless=True),
    "16-bit png": lambda: deep_png(picture(), 2),
    "16-bit transparent png": lambda: deep_png(cut_out(), 6),
    "cmyk tiff": lambda: saved(picture().convert("CMYK"), "TIFF"),
    "damaged exif": lambda: saved(picture(), "PNG", exif=b"Exif\0\0garbage"),
    "damaged profile": lambda: saved(picture(), "PNG", icc_profile=b"garbage"),
    **{kind: lambda k=kind: saved(picture(), k) for kind in ("BMP", "PPM", "TGA", "JPEG2000")},
    **{f"png turned {n}": lambda n=n: turned("PNG", n) for n in TURNS},
    "tiff turned": lambda: turned("TIFF", 6),
    "webp turned": lambda: turned("WEBP", 8, lossless=True),
}
LOSSY = {
    "jpeg": lambda: saved(picture(), "JPEG"),
    "progressive jpeg": lambda: saved(picture(), "JPEG", progressive=True),
    "jpeg with a trailer": lambda: saved(picture(), "JPEG") + b"motion photo" * 100,
    "cmyk jpeg": lambda: saved(picture().convert("CMYK"), "JPEG"),
    "mpo": lambda: animated("MPO"),
    "webp": lambda: saved(picture(), "WEBP"),
    "avif turned": lambda: turned("AVIF", 6, speed=10),
    "transparent avif": lambda: saved(cut_out(), "AVIF", speed=10),
    "lab tiff": lambda: saved(picture().convert("LAB"), "TIFF"),
    "colour profile": swapped_profile,
    # turned("HEIF", 6), kept as a file so that the tests need no HEVC encoder.
    "heic turned": lambda: Path(__file__).with_name("turned.heic").read_bytes(),
    **{f"jpeg turned {n}": lambda n=n: turned("JPEG", n) for n in TURNS},
}
GREY = {
    "transparent": lambda: saved(cut_out().convert("LA"), "PNG"),
    "as colour": lambda: saved(grey().convert("RGB"), "PNG"),
    "16-bit png": lambda: deep_png(grey(), 0),
    "16-bit transparent png": lambda: deep_png(cut_out().convert("LA"), 4),
    "16-bit tiff": lambda: saved(Image.fromarray(np.asarray(grey()) * np.uint16(257)), "TIFF"),
    "16-bit pgm": lambda: saved(Image.fromarray(np.asarray(grey()) * np.int32(257)), "PPM"),
    "float tiff": lambda: saved(Image.fromarray(np.asarray(grey()) / np.float32(255)), "TIFF"),
}
