"""The splits that we make, duplicates, and what a data set can support."""

import shutil

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from neverreal.cli import main
from neverreal_training.data import splits
from neverreal_training.data.dataset import Dataset, Images
from neverreal_training.data.load import load_dataset
from neverreal_training.data.sizes import default_sizes, size_warnings
from neverreal_training.metrics.intervals import narrowest_margin
from tests.data.helpers import counts, said


def test_a_fifth_is_held_out_and_nothing_is_spent_on_val(tmp_path, draw_folder, monkeypatch):
    draw_folder(tmp_path, {"apple": 40, "banana": 20})
    dataset = load_dataset(tmp_path)
    assert (counts(dataset.train), counts(dataset.test), len(dataset.val)) == ([32, 16], [8, 4], 0)
    assert dataset.warnings == ()

    monkeypatch.setattr(splits, "PLENTY", 20)
    assert counts(load_dataset(tmp_path).val) == [2, 1]


def test_groups_stay_whole_where_there_are_five(tmp_path, draw_folder):
    trees = {f"apple/tree {size}/day 1": size for size in range(1, 7)}
    draw_folder(tmp_path, {**trees, "apple": 3, "banana/one": 6, "banana/two": 6})
    dataset = load_dataset(tmp_path)
    train, test = dataset.train, dataset.test
    assert len({*train.groups[train.labels == 0], *test.groups[test.labels == 0]}) == 6 + 3
    assert not np.isin(test.groups[test.labels == 0], train.groups).any()
    assert np.isin(test.groups[test.labels == 1], train.groups).all()
    assert "Split by image" in said(dataset)
    assert "banana" in said(dataset) and "apple" not in said(dataset)


def test_a_group_has_one_number_in_every_split_and_class(tmp_path, draw_folder):
    layout = {"train/apple/a": 4, "test/apple/A": 1, "train/banana/a": 4, "test/banana/b": 1}
    dataset = load_dataset(draw_folder(tmp_path, layout))
    assert dataset.train.groups.tolist() == [0] * 8
    assert dataset.test.groups.tolist() == [0, 1]


def test_copies_stay_on_one_side_however_they_were_saved(tmp_path, draw, draw_folder):
    draw_folder(tmp_path, {"apple": 0, "banana": 5})
    originals = [draw("apple", seed, 128) for seed in range(10)]
    for seed, image in enumerate(originals):
        image.save(tmp_path / f"apple/{seed}.png")
        image.save(tmp_path / f"apple/{seed} copy.png")
        image.save(tmp_path / f"apple/{seed}.bmp")
        image.resize((96, 96)).save(tmp_path / f"apple/{seed} small.jpg", quality=85)
    dataset = load_dataset(tmp_path)
    known = np.array([image.resize((64, 64)) for image in originals], float)

    def sources(images):
        apples = images.pixels[images.labels == 0]
        return {np.abs(known - pixels).sum(axis=(1, 2, 3)).argmin() for pixels in apples}

    assert counts(dataset.test)[0] == 8
    assert not sources(dataset.train) & sources(dataset.test)
    assert "20 duplicates" in said(dataset)


def test_images_that_all_look_alike_can_still_be_split(tmp_path):
    for label, colour in (("good", "grey"), ("scratched", "silver")):
        (tmp_path / label).mkdir()
        for i in range(10):
            image = Image.new("RGB", (64, 64), colour)
            image.putpixel((5 * i, 9), (0, 0, 0))
            image.save(tmp_path / label / f"{i}.png")
    assert counts(load_dataset(tmp_path).test) == [2, 2]


def test_a_training_image_is_never_tested_on(tiny_folder, tiny_dataset, tmp_path):
    folder = shutil.copytree(tiny_folder, tmp_path / "leaky")
    Image.open(folder / "train/apple/0.png").save(folder / "test/apple/again.bmp")
    dataset = load_dataset(folder)
    assert dataset.fingerprint == tiny_dataset.fingerprint
    assert "test/apple/again.bmp = train/apple/0.png" in said(dataset)


def test_a_training_group_under_another_name_is_never_tested_on(tmp_path, draw_folder):
    layout = {"train/apple/worm": 6, "test/apple/22": 2, "test/apple/23": 1}
    draw_folder(tmp_path, {**layout, "train/banana": 4, "test/banana": 1})
    for name in ("0.png", "1.png", "2.png"):
        shutil.copy(tmp_path / "train/apple/worm" / name, tmp_path / "test/apple/22")
    dataset = load_dataset(tmp_path)
    assert (counts(dataset.train), counts(dataset.test)) == ([6, 4], [1, 1])
    assert "apple/22 = apple/worm" in said(dataset)


def test_an_image_filed_under_two_classes_is_left_out_of_both(tmp_path, draw_folder):
    draw_folder(tmp_path, {"apple": 6, "banana": 5})
    shutil.copy(tmp_path / "apple/0.png", tmp_path / "banana/x.png")
    dataset = load_dataset(tmp_path)
    assert counts(dataset.train) == [4, 4]
    assert "apple/0.png = banana/x.png" in said(dataset)


def test_validation_serves_where_the_test_images_have_no_labels(tmp_path, draw_folder):
    layout = {"train/apple": 5, "train/banana": 5, "valid/apple": 2, "valid/banana": 3, "test": 2}
    dataset = load_dataset(draw_folder(tmp_path, layout))
    assert (counts(dataset.train), counts(dataset.test), len(dataset.val)) == ([5, 5], [2, 3], 0)
    assert "validation split serves" in said(dataset)


def test_small_and_missing_classes_are_named(tmp_path, draw_folder):
    train = {"train/apple": 5, "train/banana": 10, "train/fig": 2}
    others = {"test/apple": 2, "test/fig": 1, "test/pear": 2, "val/banana": 1}
    dataset = load_dataset(draw_folder(tmp_path, train | others))
    assert dataset.classes == ("apple", "banana")
    assert (counts(dataset.train), counts(dataset.test)) == ([5, 8], [2, 2])
    assert "banana is missing from the test split" in said(dataset)
    assert "apple is missing from the validation split" in said(dataset)
    assert "pear is missing from the training split" in said(dataset)
    assert "fig is too small" in said(dataset)


def counted_dataset(train, test=(5, 5), per_group=1):
    def images(counts):
        labels = np.repeat(np.arange(len(counts)), counts)
        return Images(np.zeros((len(labels), 0, 0, 3)), labels, np.arange(len(labels)) // per_group)

    return Dataset("", ("big", "small"), images(train), images([0]), images(test), "")


@pytest.mark.parametrize(
    ("train", "sizes"),
    [
        ((1300, 1300), (100, 200, 400, 800, 1300)),
        ((8, 8), (8,)),
        ((104, 104), (10, 25, 50, 104)),
        ((127, 19), (10, 25, 50, 127)),
        ((8000, 8000), (100, 400, 1600, 8000)),
        ((8000, 12), (10, 100, 400, 1600, 8000)),
    ],
)
def test_default_sizes(train, sizes):
    assert default_sizes(counted_dataset(train)) == sizes


def test_a_class_that_falls_short_of_a_size_is_named():
    dataset = counted_dataset((100, 19))
    assert size_warnings(dataset, (10, 19)) == []
    (warning,) = size_warnings(dataset, (10, 25, 100))
    assert "25, 100" in warning and "small (19)" in warning and "big" not in warning


def test_check_shows_everything_and_names_stay_text(tmp_path, draw_folder):
    draw_folder(tmp_path, {"[bold]:smile:": 30, "apple": 10})
    (tmp_path / "apple/bad.jpg").write_text("no")
    result = CliRunner().invoke(main, ["check", str(tmp_path)])
    assert result.exit_code == 0
    rows = [line.split() for line in result.output.splitlines()]
    assert ["[bold]:smile:", "24", "0", "6", "24", "6"] in rows
    for expected in ("apple/bad.jpg", "Default sizes: 10, 24", "apple (8)"):
        assert expected in result.output


def test_check_gives_the_margin_that_the_study_will(tiny_folder, tiny_dataset):
    result = CliRunner().invoke(main, ["check", str(tiny_folder)])
    margin = narrowest_margin(tiny_dataset.test.labels, tiny_dataset.test.groups)
    assert f"±{np.ceil(1000 * margin) / 10:g} points at best, from 30 images" in result.output
    result = CliRunner().invoke(main, ["check", str(tiny_folder / "train")])
    assert "in 5 folds" in result.output and "from 48 images" in result.output


def test_check_of_a_missing_folder_is_one_line(tmp_path):
    result = CliRunner().invoke(main, ["check", str(tmp_path / "absent")])
    assert result.exit_code == 1
    assert result.output.count("\n") == 1 and "does not exist" in result.output


@pytest.mark.slow
def test_the_vegetables_load_as_they_are(shared_data):
    dataset = load_dataset(shared_data / "vegetables.tar.gz")
    assert counts(dataset.train) == [43, 28, 19, 38, 112, 75, 127]
    assert (dataset.name, dataset.warnings) == ("vegetables", ())
