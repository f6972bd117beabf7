"""One specimen stays on one side of our split."""

import shutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from benchmarks.lookalikes import exposed
from neverreal.errors import NeverrealError
from neverreal_training.data import lookalikes
from neverreal_training.data.load import load_dataset, read_labelled
from neverreal_training.data.options import DataOptions
from neverreal_training.data.sizes import group_warnings
from tests.data.helpers import counts, parted, places, said, texture, textures, write


def folder_of(path):
    return path.split("/")[-2].lower()


def tile_of(path):
    return path.rpartition("_")[2].partition(".")[0]


@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.lists(st.tuples(*[st.integers(0, 4)] * 3), min_size=6, max_size=9))
def test_a_patient_under_several_classes_is_on_one_side(tmp_path_factory, patients):
    names = [
        f"{label}/{'pP'[label == 'b']}{patient}/{number}.png"
        for patient, shares in enumerate([*patients, *[(2, 2, 2)] * 3])
        for label, count in zip("abc", shares, strict=True)
        for number in range(count)
    ]
    dataset = load_dataset(textures(tmp_path_factory.mktemp("patients"), names), 32)
    assert not parted(dataset, folder_of)
    assert not np.isin(dataset.test.groups, dataset.train.groups).any()
    assert min(counts(dataset.train)) >= 4 and len(set(dataset.test.labels)) == 3
    assert all(image.group == folder_of(path) for path, image in places(dataset).items())


def test_a_rare_class_of_two_patients_is_still_split_by_patient(tmp_path):
    names = [f"common/p{p}/{n}.png" for p in range(8) for n in range(3)]
    names += [f"rare/p{p}/{n}.png" for p in (2, 5) for n in range(5)]
    dataset = load_dataset(textures(tmp_path, names))
    assert not parted(dataset, folder_of) and dataset.warnings == ()


def test_a_class_without_test_images_follows_the_split_of_the_others(tmp_path):
    names = [f"train/b/p{p}/{n}.png" for p in range(6) for n in range(2)]
    names += [f"{'test' if p == 3 else 'train'}/a/p{p}/0.png" for p in range(6)]
    dataset = load_dataset(textures(tmp_path, names))
    assert {*map(folder_of, dataset.test.paths)} == {"p3"} and counts(dataset.test) == [1, 2]


def test_a_patient_on_both_sides_of_a_given_split_is_reported(tmp_path):
    names = [f"train/{label}/{label}{p}/0.png" for label in "ab" for p in range(4)]
    dataset = load_dataset(textures(tmp_path, [*names, "test/a/b1/0.png", "test/b/b9/0.png"]))
    assert "shared between training and test in a:" in group_warnings(dataset)[0]


@pytest.mark.parametrize("block", [1500, 16])
def test_mirrored_and_turned_copies_stay_together(block, tmp_path, monkeypatch):
    monkeypatch.setattr(lookalikes, "_BLOCK", block)
    files = {}
    for tile in range(21):
        image = texture(tile).resize((90, 60))
        files[f"{'ab'[tile % 2]}/original_{tile}.png"] = image
        # Every third copy is filed under the other class, as a mirrored arrow would be.
        label = "ab"[(tile + (tile % 3 == 0)) % 2]
        files[f"{label}/copy_{tile}.jpg"] = image.transpose(Image.Transpose(tile % 7))
    dataset = load_dataset(write(tmp_path, files))
    assert not parted(dataset, tile_of)
    assert len({*dataset.train.groups, *dataset.test.groups}) == 21


def test_distances_are_those_of_the_best_flip_or_turn():
    spectra = np.random.default_rng(0).normal(0, 1 / 20, (70, 16, 16)).astype(np.float32)
    signs = (np.ones(16), np.resize([1, -1], 16))
    turned = [s * np.outer(a, b) for s in (spectra, spectra.mT) for a in signs for b in signs]
    expected = 1 - np.einsum("aij,tbij->tab", spectra, turned).max(axis=0)
    np.fill_diagonal(expected, np.inf)
    assert np.allclose(lookalikes._distances(spectra), expected, atol=1e-5)


@pytest.fixture(scope="module")
def exposures(tmp_path_factory):
    random = np.random.default_rng(0)
    files = {
        f"{'ab'[tile % 2]}/exp{number}_{tile}.jpg": exposed(texture(tile), random)
        for tile in range(20)
        for number in range(6)
    }
    return write(tmp_path_factory.mktemp("exposures"), files)


def test_exposures_of_one_tile_stay_together_and_point_to_group_by(exposures):
    dataset = load_dataset(exposures)
    assert not parted(dataset, tile_of) and counts(dataset.test) == [12, 12]
    assert "120 look-alikes" in said(dataset) and "--group-by" in said(dataset)


def test_exposures_that_are_only_scored_count_as_one_specimen(exposures):
    images = read_labelled(exposures, 32).images
    assert len({*zip(map(tile_of, images.paths), images.groups, strict=True)}) == 20
    assert len(set(images.groups)) == 20


def test_exposures_stay_together_in_a_class_that_is_split_by_image(exposures, tmp_path):
    for label in "ab":
        shutil.copytree(exposures / label, tmp_path / label / "images")
    assert not parted(load_dataset(tmp_path), tile_of)


def test_group_by_takes_the_specimen_from_the_name(exposures):
    dataset = load_dataset(exposures, options=DataOptions(group_by=r"_(\d+)"))
    assert all(image.group == tile_of(path) for path, image in places(dataset).items())
    assert not parted(dataset, tile_of) and dataset.warnings == ()
    partly = load_dataset(exposures, options=DataOptions(group_by=r"_1\d"))
    assert "does not match 60 files" in said(partly)
    for expression, cause in (("(", "not a regular expression"), ("tile", "matches no file")):
        with pytest.raises(NeverrealError, match=cause):
            load_dataset(exposures, options=DataOptions(group_by=expression))


def test_look_alikes_across_a_given_split_are_reported(tmp_path):
    names = [
        f"{split}/{label}/{n}.png"
        for split in ("train", "test")
        for label in "ab"
        for n in range(5)
    ]
    write(textures(tmp_path, names), {"test/a/again.png": texture(0).rotate(90)})
    dataset = load_dataset(tmp_path)
    assert counts(dataset.test) == [6, 5]
    assert "test/a/again.png ≈ train/a/0.png" in said(dataset)
