import contextlib
import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from neverreal.images import (
    ImageError,
    ImageTooLarge,
    NotAnImage,
    decode,
    decoding_cost,
    open_image,
    opens_quickly,
)
from neverreal.png import encode_png, sheet
from tests.serving.pictures import GREY, LOSSLESS, LOSSY, grey, picture, raw_png, saved

CLEAN = decode(saved(picture(), "PNG"), 64)
KINDS = ("JPEG", "PNG", "GIF", "WEBP", "AVIF", "BMP", "TIFF")


def test_the_whole_picture_is_resized_without_a_crop_or_a_squeeze():
    expected = picture().resize((64, 48), Image.Resampling.BICUBIC)
    assert CLEAN.dtype == np.uint8
    assert np.abs(CLEAN[8:56] - np.asarray(expected, int)).mean() < 0.5


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
@pytest.mark.parametrize(("width", "height"), [(900, 300), (300, 900), (601, 600)])
def test_a_square_stays_square_on_the_colour_of_the_edge(kind, width, height):
    image = Image.new("RGB", (width, height), (0, 90, 0))
    image.paste("red", (width // 2 - 120, height // 2 - 120, width // 2 + 120, height // 2 + 120))
    pixels = decode(saved(image, kind), 64)
    red = pixels[..., 0] > 128
    side = 64 * 240 / max(width, height)
    assert (red.any(0).sum(), red.any(1).sum()) == pytest.approx((side, side), abs=1.5)
    assert np.abs(pixels[[0, -1], [0, -1]].astype(int) - (0, 90, 0)).max() <= 3


@pytest.mark.parametrize("kind", LOSSLESS)
def test_lossless_forms_give_the_same_pixels(kind):
    assert np.array_equal(decode(LOSSLESS[kind](), 64), CLEAN)


@pytest.mark.parametrize("kind", LOSSY)
def test_lossy_forms_give_nearly_the_same_pixels(kind):
    assert np.abs(decode(LOSSY[kind](), 64) - CLEAN.astype(int)).mean() < 2.5


@pytest.mark.parametrize("kind", GREY)
def test_grey_of_any_depth_gives_the_same_pixels(kind):
    assert np.array_equal(decode(GREY[kind](), 64), decode(saved(grey(), "PNG"), 64))


@pytest.mark.parametrize("size", [(1, 1), (1, 3000), (3000, 2)])
@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
def test_any_shape_decodes(size, kind):
    assert (decode(saved(Image.new("L", size, 128), kind), 32) == np.full((32, 32, 3), 128)).all()


@pytest.mark.parametrize("kind", [*KINDS, "HEIC"])
@pytest.mark.parametrize("keep", [20, 0.6])
def test_truncated_files_are_named_so(kind, keep):
    whole = LOSSY["heic turned"]() if kind == "HEIC" else saved(picture().reduce(2), kind)
    with pytest.raises(ImageError, match="truncated or damaged"):
        decode(whole[: keep if keep > 1 else int(len(whole) * keep)], 64)


@pytest.mark.parametrize(
    "data", [b"hello", b"%PDF-1.7 ...", b"<svg></svg>", b"%!PS-Adobe-3.0 EPSF-3.0", bytes(200_000)]
)
def test_other_files_are_not_images(data):
    with pytest.raises(NotAnImage):
        decode(data, 64)


@pytest.mark.parametrize("size", [(9000, 9000), (60_000, 60_000), (1, 70_000)])
def test_too_many_pixels_are_refused_from_the_header(size):
    with pytest.raises(ImageTooLarge, match="80 megapixels"):
        decode(raw_png(*size), 64)


def test_endless_scans_and_profiles_are_refused():
    jpeg = saved(picture(), "JPEG", progressive=True)
    last_scan = jpeg[jpeg.rindex(b"\xff\xda") : -2]
    with pytest.raises(ImageError, match="over 100 scans"):
        decode(jpeg[:-2] + last_scan * 100 + jpeg[-2:], 64)
    png = saved(picture(), "PNG", icc_profile=bytes(10))
    profile = png[33 : png.index(b"IDAT") - 4]
    with pytest.raises(ImageError, match="colour profile"):
        decode(png[:33] + profile * 9 + png[33:], 64)


def test_only_a_jpeg_of_one_scan_counts_as_cheap():
    pixels = picture().width * picture().height
    baseline = saved(picture(), "JPEG")
    start = baseline.index(b"\xff\xda")
    by_component = baseline[:start] + b"\xff\xda\x00\x08\x01\x01\x00\x00\x3f\x00" + bytes(99)
    phone = saved(picture(), "MPO", save_all=True, append_images=[picture()])
    for data in (baseline, saved(grey(), "JPEG"), phone):
        assert decoding_cost(open_image(data)) == pixels // 8
    for data in (saved(picture(), "JPEG", progressive=True), by_component):
        assert decoding_cost(open_image(data)) == pixels


def test_kinds_that_can_be_slow_to_open_are_known_by_their_bytes():
    quick = [kind for kind in KINDS if opens_quickly(saved(picture().reduce(16), kind))]
    assert quick == ["JPEG", "PNG", "WEBP"]


def test_a_header_of_endless_junk_is_given_up():
    with pytest.raises(ImageError, match="header does not end"):
        decode(b"\xff\xd8\xff" + bytes(20_000_000), 64)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.sampled_from(KINDS), st.dictionaries(st.integers(0, 300), st.integers(0, 255), max_size=3)
)
@pytest.mark.filterwarnings("ignore")
def test_damage_gives_a_picture_or_an_image_error(kind, changes):
    data = bytearray(saved(picture().reduce(16), kind))
    for position, value in changes.items():
        data[position % len(data)] = value
    with contextlib.suppress(ImageError):
        assert decode(bytes(data), 16).shape == (16, 16, 3)


@pytest.mark.parametrize("shape", [(1, 1, 3), (64, 64, 3), (33, 130, 3)])
def test_pillow_reads_our_png_back_exactly(shape):
    pixels = np.random.default_rng(0).integers(0, 256, shape, np.uint8)[:, ::-1]
    Image.open(io.BytesIO(encode_png(pixels))).verify()
    assert np.array_equal(Image.open(io.BytesIO(encode_png(pixels))), pixels)


def test_a_sheet_fills_rows_first_and_pads_with_white():
    pixels = np.arange(5, dtype=np.uint8).reshape(5, 1, 1, 1) * np.ones((2, 2, 3), np.uint8)
    assert sheet(pixels)[::2, ::2, 0].tolist() == [[0, 1, 2], [3, 4, 255]]
    assert sheet(pixels, columns=5).shape == (2, 10, 3)
