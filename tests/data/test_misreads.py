"""Folders that could be taken for something else."""

import json

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image, ImageDraw

from neverreal.cli import main
from neverreal.errors import NeverrealError
from neverreal.images import decode
from neverreal.levels import Levels
from neverreal_training.data import load, reading
from neverreal_training.data.listing import split_csv
from neverreal_training.data.load import load_dataset, read_labelled, read_synthetic
from neverreal_training.data.options import DataOptions
from neverreal_training.data.wording import shareable
from tests.data.helpers import counts, places, said, texture, textures, write
from tests.serving.pictures import saved
from tests.serving.scans import png16, tiff


def filled(root, folders, count=5):
    return textures(root, [f"{folder}/{n}.png" for folder in folders for n in range(count)])


def grey(seed):
    """The second class is darker, which a scale for each image would hide."""
    values = np.random.default_rng(seed).integers(0, 256, (32, 32))
    return values // 4 if seed % 2 else values


SCANS = {
    "12 in 16": (lambda v: png16((v * 4095 / 255).round()), Levels(0, 4095)),
    "10 in 16, colour": (lambda v: png16(np.dstack([v * 4] * 3)), Levels(0, 1023)),
    "14 in 16": (lambda v: tiff((v * 64).astype("u2")), Levels(0, 16_383)),
    "8 in 16": (lambda v: png16(v), Levels(0, 255)),
    "thermal": (lambda v: png16(29_000 + v * 8), Levels(29_000, 31_040)),
    "signed": (lambda v: tiff((v * 12 - 1000).astype("i2")), Levels(-1000, 2060)),
    "float about zero": (lambda v: tiff((v / 127.5 - 1).astype("f4")), Levels(-1, 1)),
    "float counts": (lambda v: tiff((v * 16).astype("f4")), Levels(0, 4095)),
    "tiny floats": (lambda v: tiff((v / 2**20).astype("f4")), Levels(0, 255 / 2**20)),
    "full 16": (lambda v: png16(v * 257), None),
    "declared 12": (lambda v: tiff((v * 16).astype("u2"), bits=12), None),
    "float to one": (lambda v: tiff((v / 255).astype("f4")), None),
}


@pytest.mark.parametrize("kind", SCANS)
def test_deep_data_reads_as_its_eight_bit_copy(kind, tmp_path):
    encode, levels = SCANS[kind]
    files = {f"{'ab'[seed % 2]}/{seed}": encode(grey(seed)) for seed in range(10)}
    dataset = load_dataset(write(tmp_path, files), 32)
    assert (dataset.levels, dataset.warnings) == (levels, ())
    for path, pixels in zip(dataset.train.paths, dataset.train.pixels, strict=True):
        assert np.abs(pixels[..., 0] - grey(int(path[2:]))).max() <= 1
        assert np.array_equal(pixels, decode(files[path], 32, dataset.levels))


def test_hot_pixels_and_a_stray_file_do_not_set_the_scale(tmp_path):
    scans = [np.kron(grey(seed), np.ones((2, 2), int)) * 16 for seed in range(12)]
    for scan in scans:
        scan[3, 3] = 65_535
    files = {f"{'ab'[seed % 2]}/{seed}.png": png16(scan) for seed, scan in enumerate(scans)}
    dataset = load_dataset(write(tmp_path, files | {"a/other.png": png16(grey(20) * 257)}))
    assert dataset.levels == Levels(0, 4095)
    assert "1 image nearly black or white: a/other.png" in said(dataset)


def test_eight_bit_data_is_scaled_only_if_all_of_it_is_dark(tmp_path):
    def dark(seed):
        return Image.fromarray((grey(2 * seed) // 16).astype(np.uint8))

    write(tmp_path, {f"{'ab'[seed % 2]}/{seed}.png": dark(seed) for seed in range(10)})
    dataset = load_dataset(tmp_path, 32)
    assert (dataset.levels, dataset.train.pixels.max()) == (Levels(0, 15, deep=False), 255)
    assert load_dataset(write(tmp_path, {"a/day.png": texture(0)})).levels is None


def test_blank_images_are_reported_as_blank(tmp_path):
    white, black = (Image.new("RGB", (9, 20), colour) for colour in ("white", "black"))
    write(filled(tmp_path, "ab"), {"a/w.png": white, "b/w.png": white, "a/k.png": black})
    dataset = load_dataset(tmp_path)
    assert "3 blank images" in said(dataset) and "Left out 2 blank files" in said(dataset)
    assert "duplicate" not in said(dataset)


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("train2017", "val2017"),
        ("1_train", "2_test"),
        ("TrainPhotos", "test-dev2017"),
        ("Training Set (1)", "test_v2"),
    ],
)
def test_splits_under_other_names(train, test, tmp_path):
    dataset = load_dataset(filled(tmp_path, [f"{s}/{c}" for s in (train, test) for c in "ab"]))
    assert dataset.classes == ("a", "b")
    assert {path.split("/")[0] for path in dataset.test.paths} == {test}


@pytest.mark.parametrize(
    ("folders", "cause"),
    [
        (["train2017", "val2017"], "splits train2017, val2017"),
        (["train2017", "val2017", "unlabeled2017"], "classes or splits"),
        (["train_cats", "train_dogs", "test_cats", "test_dogs"], "classes or splits"),
        (["00000", "01000"], "00000, 01000 are classes or shards"),
        (["fold1/a", "fold2/a"], "shards"),
        (["part1/a", "part1/b", "part2/a", "part2/b"], "shards"),
        (["images", "masks"], "annotations"),
        ([f"{v} Images/{c}" for v in ("Original", "Augmented") for c in "ab"], "versions"),
        (["patient_1/ill", "patient_1/well", "patient_2/ill", "patient_3/well"], "specimens"),
        (["8863/0", "8863/1", "10253/0", "10253/1"], "specimens"),
    ],
)
def test_an_ambiguous_layout_is_refused_by_name(folders, cause, tmp_path):
    with pytest.raises(NeverrealError, match=cause):
        load_dataset(filled(tmp_path, folders, 1))


@pytest.mark.parametrize(
    "classes",
    [("00000", "00001"), ("part1", "part2"), ("mask", "no_mask"), ("beaker", "test_tube", "train")],
)
def test_classes_that_only_sound_like_something_else(classes, tmp_path):
    dataset = load_dataset(filled(tmp_path, classes))
    assert (dataset.classes, dataset.warnings) == (classes, ())


def test_siblings_that_differ_in_case_are_kept_apart(tmp_path):
    folders = ["train/A", "train/a", "train/Pear", "test/A", "test/a", "test/pear"]
    dataset = load_dataset(filled(tmp_path / "photos", folders))
    assert (dataset.classes, counts(dataset.test)) == (("A", "a", "Pear"), [5, 5, 5])
    assert places(dataset)["test/a/0.png"].label == "a"
    fakes, _ = read_synthetic(filled(tmp_path / "fakes", ["a", "PEAR"], 1), dataset.classes, 32)
    assert dict(zip(fakes.paths, fakes.labels, strict=True)) == {"a/0.png": 1, "PEAR/0.png": 2}


def test_a_skipped_folder_of_images_is_named(tmp_path):
    dataset = load_dataset(filled(tmp_path, ["9mm", "45", ".22", "45/.old", ".git/objects"]))
    assert len(dataset.warnings) == 1 and ": .22, 45/.old." in said(dataset)


def test_one_expected_class_is_not_taken_for_a_wrapper(tmp_path):
    textures(tmp_path, ["apple/1.png", "apple/tree/2.png"])
    labelled = read_labelled(tmp_path, 32, classes=("apple", "pear"))
    assert (labelled.classes, len(labelled.images)) == (("apple",), 2)


def mask(seed):
    image = Image.new("L", (48, 48))
    if seed % 2:  # a sound part's mask is empty
        ImageDraw.Draw(image).ellipse((seed, 9, seed + 12, 30), fill=255)
    return image


@pytest.mark.parametrize(
    ("name", "glob"),
    [
        ("{}.png", "*.png"),
        ("{}_mask.png", "*mask*"),
        ("GT-{}.jpg", "*GT*"),
        ("masks/{}.png", "masks"),
    ],
)
def test_masks_are_left_out_and_counted_as_files(name, glob, tmp_path):
    textures(tmp_path, [f"{'ab'[n % 2]}/{n}.jpg" for n in range(12)])
    clean = load_dataset(tmp_path)
    write(tmp_path, {f"{'ab'[n % 2]}/{name.format(n)}": mask(n) for n in range(12)})
    dataset = load_dataset(tmp_path)
    (warning,) = dataset.warnings
    assert "12 files as segmentation masks" in warning
    assert f"--exclude {glob}." in warning.replace("'", "")
    excluded = load_dataset(tmp_path, options=DataOptions(exclude=glob))
    assert (excluded.warnings, excluded.excluded) == ((), 12)
    assert dataset.fingerprint == excluded.fingerprint == clean.fingerprint


def test_dim_scans_are_not_taken_for_their_masks(tmp_path):
    scans = {f"{'ab'[n % 2]}/{n}.tif": tiff((grey(2 * n) * 16).astype("u2")) for n in range(12)}
    masks = {f"{'ab'[n % 2]}/{n}.png": mask(2 * n + 1) for n in range(12)}
    dataset = load_dataset(write(tmp_path, scans | masks))
    assert (places(dataset).keys(), dataset.levels) == (scans.keys(), Levels(0, 4095))


def test_photographs_with_a_masks_name_stay(tmp_path):
    names = [
        f"{label}/{n}{end}"
        for label in "ab"
        for n in range(2)
        for end in (".jpg", ".png", "_mask.png")
    ]
    assert len(places(load_dataset(textures(tmp_path, names)))) == 12


@pytest.mark.parametrize("glob", ["c", "c/", "./c/*", "**/c/**", "c/*.png", "[c]"])
def test_ways_to_exclude_a_folder(glob, tmp_path):
    options = DataOptions(exclude=(glob, "*.gif"))
    dataset = load_dataset(filled(tmp_path, ["ac", "b", "c"]), options=options)
    assert (dataset.classes, dataset.warnings) == (
        ("ac", "b"),
        ("--exclude matches nothing: *.gif.",),
    )


def test_running_out_of_memory_stops_the_run(tmp_path, monkeypatch):
    def fail(image):
        raise MemoryError

    filled(tmp_path, "ab")
    monkeypatch.setattr("PIL.ImageFile.ImageFile.load", fail)
    with pytest.raises(NeverrealError, match=r"out of memory while reading 0\.png"):
        load_dataset(tmp_path)


def test_detail_is_what_classify_would_prepare_and_is_bounded(tmp_path, monkeypatch):
    files = {f"{'ab'[n % 2]}/{n}": saved(texture(n).resize((150, 100)), "JPEG") for n in range(10)}
    write(tmp_path, files)
    taken = load_dataset(tmp_path, detail=96).train.take(np.array([5, 1]))
    assert np.array_equal(taken.detail, [decode(files[path], 96) for path in taken.paths])
    assert load_dataset(tmp_path, detail=224).test.detail.shape == (2, 150, 150, 3)
    monkeypatch.setattr(load, "MAX_DETAIL_BYTES", 10 * 3 * 80**2)
    assert load_dataset(tmp_path, detail=224).test.detail.shape[1] == 80


def test_shareable_warnings_name_no_file(tmp_path):
    textures(tmp_path, [f"{label}/secret{n}.jpg" for label in "ab" for n in range(7)])
    trouble = {
        "secret.png": texture(50),
        ".secret/1.png": texture(51),
        "a/secret.gif": b"no",
        "a/secret0.png": mask(1),
        "a/secret turned.png": texture(1).rotate(90),
        "a/secret blank.png": mask(0),
        "a/secret again.jpg": texture(2),
        "b/secret again.jpg": texture(3),
    }
    (write(tmp_path, trouble) / "secret").mkdir()
    dataset = load_dataset(tmp_path, options=DataOptions(exclude="secret?"))
    assert len(dataset.warnings) == 10 and all("secret" in text for text in dataset.warnings)
    assert "secret" not in json.dumps([*map(shareable, dataset.warnings)])


def test_check_shows_what_was_read(tmp_path):
    data = filled(tmp_path / "data", ["=cmd", "b"])
    sheet = tmp_path / "out/sheet.png"
    for _ in range(2):
        result = CliRunner().invoke(main, ["check", str(data), "--json", "--sheet", str(sheet)])
    shown, dataset = json.loads(result.stdout), load_dataset(data)
    assert (shown["classes"], shown["warnings"]) == (["=cmd", "b"], [])
    assert shown["images"] == [image._asdict() for image in places(dataset).values()]
    assert np.array_equal(np.asarray(Image.open(sheet))[22:86, 4:68], dataset.train.pixels[0])
    header, first, *_ = split_csv(dataset).decode().splitlines()
    assert header == "path,label,split,group,sha256" and first.count("'=cmd") == 3

    before = reading.read_file(data / "b/0.png")
    result = CliRunner().invoke(main, ["check", str(data), "--sheet", str(data / "b/0.png")])
    assert result.exit_code == 1 and reading.read_file(data / "b/0.png") == before
