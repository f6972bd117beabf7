"""Folders as people really have them."""

import os
import shutil
import subprocess
import sys
import unicodedata

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from neverreal.errors import NeverrealError
from neverreal.images import decode
from neverreal_training.data import reading
from neverreal_training.data.load import load_dataset, read_synthetic
from tests.data.helpers import counts, said


@pytest.fixture
def folder(tiny_folder, tmp_path):
    return shutil.copytree(tiny_folder, tmp_path / "mine")


def test_given_splits_are_kept_and_each_image_has_its_label(tiny_folder, tiny_dataset):
    assert tiny_dataset.name == "tiny"
    assert tiny_dataset.classes == ("apple", "banana", "orange")
    assert tiny_dataset.warnings == ()
    for split in ("train", "val", "test"):
        images = getattr(tiny_dataset, split)
        pairs = zip(images.labels, images.pixels, strict=True)
        loaded = [(tiny_dataset.classes[label], pixels.tobytes()) for label, pixels in pairs]
        files = (tiny_folder / split).glob("*/*")
        expected = [(file.parent.name, decode(file.read_bytes(), 64).tobytes()) for file in files]
        assert sorted(loaded) == sorted(expected)


def add_clutter(root):
    for name in (".DS_Store", "Thumbs.db", "desktop.ini", "notes.txt", "README", "._0.png"):
        (root / name).write_text("x")
        (root / "train/apple" / name).write_text("x")
    shutil.copytree(root / "train/apple", root / "train/.ipynb_checkpoints")
    shutil.copytree(root / "train", root / "__MACOSX/train")


def rename(*pairs):
    def change(root):
        for old, new in pairs:
            (root / old).rename(root / "moving")
            (root / new).parent.mkdir(parents=True, exist_ok=True)
            (root / "moving").rename(root / new)

    return change


def rename_files(root):
    for number, file in enumerate(sorted(root.rglob("*.png"), reverse=True)):
        file.rename(file.with_name(f"photo {number}" + ("", ".JPG", ".jfif")[number % 3]))


def link(root):
    (root / "train/apple").rename(root.parent / "elsewhere")
    (root / "train/apple").symlink_to(root.parent / "elsewhere")
    (root / "test/banana/up").symlink_to("../..")
    (root / "test/banana/further").symlink_to(root.parent)


SPLITS = ("train", "val", "test")
FRUIT = ("apple", "banana", "orange")
SAME_DATA = {
    "clutter": add_clutter,
    "long split names": rename(("train", "Training"), ("val", "validation"), ("test", "Test")),
    "other split names": rename(("train", "seg_train"), ("val", "valid"), ("test", "test_set")),
    "wrapped": rename(*((split, f"export/v2/{split}") for split in SPLITS)),
    "doubled": rename(("train", "train/train")),
    "class case": rename(("test/apple", "test/APPLE"), ("val/banana", "val/Banana ")),
    "file names": rename_files,
    "links": link,
}


@pytest.mark.parametrize("change", SAME_DATA.values(), ids=SAME_DATA)
def test_the_same_data_kept_another_way_loads_the_same(change, folder, tiny_dataset):
    change(folder)
    dataset = load_dataset(folder)
    assert (dataset.fingerprint, dataset.warnings) == (tiny_dataset.fingerprint, ())
    assert np.array_equal(dataset.train.pixels, tiny_dataset.train.pixels)


def test_splits_inside_classes(tiny_folder, tiny_dataset, tmp_path):
    for split in SPLITS:
        for label in FRUIT:
            shutil.copytree(tiny_folder / split / label, tmp_path / label / split)
    assert load_dataset(tmp_path).fingerprint == tiny_dataset.fingerprint


def test_the_fingerprint_follows_contents_classes_groups_and_splits(folder, draw):
    first, second = sorted((folder / "train/apple").iterdir())[:2]
    (folder / "train/apple/one tree").mkdir()
    changes = [
        lambda: None,
        lambda: draw("apple", 999).save(first),
        lambda: [file.rename(file.parent / "one tree" / file.name) for file in (first, second)],
        lambda: next((folder / "val/banana").iterdir()).rename(folder / "test/banana/moved.png"),
        lambda: [(folder / split / "orange").rename(folder / split / "peach") for split in SPLITS],
    ]
    seen = set()
    for change in changes:
        change()
        seen.add(load_dataset(folder).fingerprint)
    assert len(seen) == len(changes)


def test_odd_names_stay_text(tmp_path, draw_folder):
    names = ["crème brûlée", "[red]<b>&", "bell\x1b[2J", os.fsdecode(b"caf\xe9")]
    draw_folder(tmp_path, {f"train/{unicodedata.normalize('NFD', name)}": 4 for name in names})
    draw_folder(tmp_path, {f"test/{name}": 1 for name in names}, first_seed=100)
    dataset = load_dataset(tmp_path)
    assert dataset.classes == ("[red]<b>&", "bell\\x1b[2J", "caf\\udce9", "crème brûlée")
    assert dataset.warnings == ()


def test_train_can_be_a_vehicle(tmp_path, draw_folder):
    draw_folder(tmp_path, {"car": 5, "train": 5, "plane": 5})
    assert load_dataset(tmp_path).classes == ("car", "plane", "train")


def test_unreadable_files_are_listed_by_path(folder, tiny_dataset):
    apples = folder / "train/apple"
    (apples / "cut.png").write_bytes(next(apples.iterdir()).read_bytes()[:200])
    (apples / "empty.jpg").touch()
    (apples / "film.mov").write_bytes(b"moov" * 50)
    (apples / "gone.jpg").symlink_to("nowhere.jpg")
    (apples / "loop.jpg").symlink_to("loop.jpg")
    os.mkfifo(apples / "pipe.jpg")
    with (apples / "vast.tif").open("wb") as file:
        file.truncate(reading.MAX_FILE_BYTES + 1)
    dataset = load_dataset(folder)
    assert dataset.fingerprint == tiny_dataset.fingerprint
    names = ("cut.png", "empty.jpg", "film.mov", "gone.jpg", "loop.jpg", "pipe.jpg", "vast.tif")
    for name, warning in zip(names, dataset.warnings, strict=True):
        assert f"train/apple/{name}" in warning


def test_what_belongs_to_no_class_is_named(folder, draw, draw_folder):
    draw_folder(folder, {"unlabelled": 2, "train/pear": 0}, first_seed=500)
    draw("apple", 900).save(folder / "test/stray.png")
    dataset = load_dataset(folder)
    assert dataset.classes == FRUIT
    assert all(name in said(dataset) for name in ("unlabelled/", "train/pear", "test/stray.png"))


def test_mixed_sizes_and_formats(tmp_path, draw):
    for label in ("apple", "banana"):
        (tmp_path / label).mkdir()
        for seed, suffix in enumerate(("jpg", "png", "webp", "bmp", "tiff", "gif")):
            image = draw(label, seed).resize((20 + 50 * seed, 90))
            image.save(tmp_path / label / f"{seed}.{suffix}")
    dataset = load_dataset(tmp_path, size=32)
    assert dataset.train.pixels.shape == (10, 32, 32, 3)
    assert dataset.val.pixels.shape == (0, 32, 32, 3)
    assert dataset.fingerprint == load_dataset(tmp_path, size=128).fingerprint


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        ({}, "no class folder"),
        ({".": 3}, "no class folder"),
        ({"apple": 6}, "only the class apple"),
        ({"apple": 6, "banana": 2}, "banana is too small"),
        ({"train": 3, "test": 3}, "no class folders for training"),
        ({"val/apple": 1, "test/apple": 1}, "no training split"),
        ({"train/apple": 5, "train/banana": 5, "extra": 5}, "class or a split"),
    ],
)
def test_an_unusable_folder_names_the_cause(contents, cause, tmp_path):
    for number, (name, count) in enumerate(contents.items()):
        (tmp_path / name).mkdir(parents=True, exist_ok=True)
        for i in range(count):
            Image.new("RGB", (8, 8), (40 * i, 80 * number, 0)).save(tmp_path / name / f"{i}.png")
    with pytest.raises(NeverrealError, match=cause):
        load_dataset(tmp_path)


def test_synthetic_images_take_the_photographs_labels(tmp_path, draw_folder):
    draw_folder(tmp_path, {"Banana": 2, "apple": 3, "pear": 1})
    (tmp_path / "apple/bad.png").touch()
    images, problems = read_synthetic(tmp_path, ("banana", "apple"), 32)
    assert counts(images) == [2, 3]
    assert "apple/bad.png" in problems[0] and "pear" in problems[1]
    assert counts(read_synthetic(tmp_path, ("orange", "apple"), 32)[0]) == [0, 3]
    with pytest.raises(NeverrealError, match="for orange, fig"):
        read_synthetic(tmp_path, ("orange", "fig"), 32)


def test_processes_load_the_same_from_an_unguarded_script(tiny_folder, tiny_dataset, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import pathlib, sys\n"
        "from neverreal_training.data import load, reading\n"
        "reading.PROCESSES_FROM, reading.available_cores = 1, lambda: 2\n"
        "dataset = load.load_dataset(pathlib.Path(sys.argv[1]))\n"
        "print(dataset.fingerprint, dataset.test.pixels.sum(), 'torch' in sys.modules)\n"
    )
    output = subprocess.check_output([sys.executable, script, tiny_folder], text=True)
    assert output == f"{tiny_dataset.fingerprint} {tiny_dataset.test.pixels.sum()} False\n"


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.permutations(range(9)), st.integers(0, 9))
def test_reordering_in_place_equals_indexing(permutation, kept):
    pixels = np.arange(9 * 12, dtype=np.uint8).reshape(9, 2, 2, 3)
    order = permutation[:kept]
    assert np.array_equal(reading.reorder(pixels.copy(), order), pixels[order])
