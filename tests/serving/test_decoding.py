"""Deep, transparent, very large and slightly untidy files."""

import subprocess
import sys

import numpy as np
import pytest
from PIL import Image, ImageDraw, PngImagePlugin

from neverreal.images import ImageError, ImageTooLarge, NotAnImage, decode
from neverreal.labels import find_label
from neverreal.levels import Levels
from tests.serving.pictures import picture, saved, turned
from tests.serving.scans import png16, tiff

COLOUR = np.random.default_rng(0).integers(0, 256, (32, 32, 3))
GREY = COLOUR[..., 0]
TWELVE = (GREY * 4095 / 255).round().astype(np.uint16)
STORAGE = [
    {"order": order, "deflate": deflate, "planes": planes}
    for order in "<>"
    for deflate in (False, True)
    for planes in (False, True)
]
DECLARED = {
    "16 bits": (GREY.astype(np.uint16) * 257, {}),
    "12 bits packed": (TWELVE, {"bits": 12}),
    "12 bits by MaxSampleValue": (TWELVE, {"tags": {281: [4095]}}),
    "a statistic in MaxSampleValue": (GREY.astype(np.uint16) * 257, {"tags": {281: [3000]}}),
    "white is zero": (65_535 - GREY.astype(np.uint16) * 257, {"tags": {262: [0]}}),
    "12 bits, white is zero": (4095 - TWELVE, {"bits": 12, "tags": {262: [0]}}),
    "float, white is zero": (1 - GREY.astype(np.float32) / 255, {"tags": {262: [0]}}),
    "signed 8": ((GREY - 128).astype(np.int8), {}),
    "signed 16": ((GREY * 257 - 32_768).astype(np.int16), {}),
    "signed 32": ((GREY * 16 - 1000).astype(np.int32), {}),
    "unsigned 32": (GREY.astype(np.uint32) * 0x01010101, {}),
    "float": (GREY.astype(np.float32) / 127.5 - 1, {}),
    "double": (GREY / 255, {}),
}


def grey_of(data, levels=None):
    return decode(data, 32, levels)[..., 0].astype(int)


@pytest.mark.parametrize("kind", DECLARED)
def test_depth_sign_and_polarity_are_honoured_however_a_tiff_is_stored(kind):
    values, options = DECLARED[kind]
    for storage in STORAGE:
        assert np.abs(grey_of(tiff(values, **options, **storage)) - GREY).max() <= 1, storage


def test_levels_take_the_place_of_the_declared_range():
    levels = Levels(0, 4095)
    colour = (COLOUR * 4095 / 255).round().astype(np.uint16)
    opaque = np.full((32, 32), 65_535)
    for data in (png16(TWELVE), png16(np.dstack([TWELVE, opaque])), tiff(TWELVE.astype("f4"))):
        assert np.array_equal(grey_of(data, levels), GREY)
    readable = [way for way in STORAGE if not (way["deflate"] and way["planes"])]
    tiffs = [tiff(colour, **storage) for storage in readable]
    for data in (png16(colour), png16(np.dstack([colour, opaque])), *tiffs):
        assert np.array_equal(decode(data, 32, levels), COLOUR)
    with pytest.raises(NotAnImage, match="separate colour planes"):
        decode(tiff(colour, deflate=True, planes=True), 32, levels)


def test_levels_leave_pictures_of_the_other_depth_and_scaled_ones_alone():
    ordinary = saved(Image.fromarray(GREY.astype(np.uint8)), "PNG")
    dark = saved(Image.fromarray(GREY.astype(np.uint8) // 16), "PNG")
    shallow = Levels(0, 15, deep=False)
    assert np.array_equal(grey_of(ordinary, Levels(0, 4095)), GREY)
    assert np.array_equal(grey_of(dark, shallow), GREY // 16 * 17)
    assert np.array_equal(grey_of(ordinary, shallow), GREY)
    assert np.array_equal(grey_of(png16(GREY * 257), shallow), GREY)


def test_missing_data_is_black_and_sets_no_scale():
    values = (GREY / 255).astype(np.float32)
    values[:8], values[8:12] = -9999, np.nan
    pixels = grey_of(tiff(values, tags={42113: b"-9999\0"}))
    assert not pixels[:12].any() and np.array_equal(pixels[12:], GREY[12:])


@pytest.mark.parametrize("planes", [False, True])
@pytest.mark.parametrize(
    ("values", "name"),
    [
        (COLOUR.astype(np.float32), "RGB 32-bit floating-point"),
        (COLOUR.astype(np.int16), "RGB 16-bit signed"),
        (np.ones((8, 8, 13), np.uint16), "13-band 16-bit"),
        (np.ones((8, 8, 5), np.uint8), "5-band 8-bit"),
        (GREY.astype(np.float16), "1-band 16-bit floating-point"),
    ],
)
def test_a_tiff_that_cannot_be_read_is_refused_as_what_it_is(values, name, planes):
    with pytest.raises(NotAnImage, match=name):
        decode(tiff(values, planes=planes), 32)


def test_a_stack_is_refused_but_a_second_page_is_not():
    page = Image.fromarray(GREY.astype(np.uint8))

    def pages(description):
        return saved(
            page, "TIFF", save_all=True, append_images=[page] * 12, description=description
        )

    ome = '<OME><Pixels SizeC="13" SizeT="1" SizeX="32" SizeZ="1">'
    for description in ('{"shape": [13, 32, 32]}', "ImageJ=1.54\nimages=13\n", ome):
        with pytest.raises(NotAnImage, match="stack of 13 bands"):
            decode(pages(description), 32)
    assert np.array_equal(grey_of(pages("A scanned letter")), GREY)


@pytest.mark.parametrize(("ink", "ground"), [(255, 0), (240, 0), (0, 255), (150, 255)])
@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_a_shape_on_transparency_stays_visible(ink, ground, mode):
    image = Image.new("RGBA", (64, 64), (255, 255, 255, 0))
    ImageDraw.Draw(image).rectangle((20, 20, 40, 40), fill=(ink, ink, ink, 255))
    pixels = decode(saved(image.quantize(2) if mode == "P" else image.convert(mode), "PNG"), 64)
    assert (pixels[30, 30, 0], pixels[0, 0, 0]) == (ink, ground)


@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_may_lack_its_end_marker_but_not_its_picture(progressive):
    whole = saved(picture(), "JPEG", progressive=progressive)
    for lost in (1, 2):
        assert np.array_equal(decode(whole[:-lost], 64), decode(whole, 64))
    with pytest.raises(ImageError, match="truncated"):
        decode(whole[: len(whole) * 6 // 10], 64)


def flat_jpeg(width, height):
    """Mid-grey, whose blocks are all coded alike: four of them to three bytes."""
    small = saved(Image.new("L", (32, 8), 128), "JPEG")
    frame = small.index(b"\xff\xc0") + 5
    head = small[:frame] + height.to_bytes(2) + width.to_bytes(2) + small[frame + 4 : -5]
    return head + small[-5:-2] * (width * height // 256) + small[-2:]


@pytest.mark.filterwarnings("error")
def test_the_largest_phone_jpegs_are_read():
    for shape in ((12_000, 9000), (16_320, 12_240)):
        assert (decode(flat_jpeg(*shape), 64) == 128).all()
    with pytest.raises(ImageTooLarge, match="a JPEG 256"):
        decode(flat_jpeg(20_000, 14_000)[:1000], 64)


@pytest.mark.parametrize("add", ["add_itxt", "add_text"])
@pytest.mark.parametrize("packed", [False, True])
def test_a_png_may_hold_megabytes_of_text(add, packed):
    text = PngImagePlugin.PngInfo()
    getattr(text, add)("XML:com.adobe.xmp", "<rdf:li>x</rdf:li>" * 200_000, zip=packed)
    assert np.array_equal(decode(turned("PNG", 6, pnginfo=text), 64), decode(turned("PNG", 6), 64))


def test_a_png_with_a_profile_of_megabytes_is_read_without_it():
    with_profile = turned("PNG", 6, icc_profile=bytes(2_000_000))
    assert np.array_equal(decode(with_profile, 64), decode(turned("PNG", 6), 64))


@pytest.mark.skipif(sys.platform != "linux", reason="limits the address space")
def test_running_out_of_memory_is_not_called_damage(tmp_path):
    image = Image.new("RGB", (3000, 3000), "red")
    image.save(tmp_path / "a.png", compress_level=1)
    image.save(tmp_path / "b.jpg", progressive=True, subsampling=0)
    image.save(tmp_path / "c.webp", method=0)
    script = """
import pathlib, resource, sys
from PIL import Image
from neverreal.images import decode
Image.init()
used = int(pathlib.Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**24,) * 2)
for path in pathlib.Path(sys.argv[1]).iterdir():
    try:
        decode(path.read_bytes(), 64)
    except Exception as error:
        print(type(error).__name__)
"""
    output = subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True)
    assert output.split() == ["MemoryError"] * 3


def test_an_exact_label_wins_over_one_in_another_case():
    classes = ["A", "a", "Crème", "Ab", "aB"]
    found = [find_label(label, classes) for label in ("a", "A ", "CRE\u0300ME", "ab", "z")]
    assert found == [1, 0, 2, None, None]
