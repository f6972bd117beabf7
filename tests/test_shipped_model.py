"""The committed model, and the published results, keep their promises."""

import tarfile
from pathlib import Path

import numpy as np
import pytest

import neverreal
from neverreal_training import read_results

ROOT = Path(__file__).resolve().parents[1]
ARMS = ("synthetic", "real", "mixed")


@pytest.fixture(scope="module")
def model():
    return neverreal.load(device="cpu")


def pictures(archive):
    with tarfile.open(archive) as files:
        return {
            Path(member.name): files.extractfile(member).read()
            for member in files
            if member.name.endswith(".jpg")
        }


@pytest.mark.parametrize("arm", ARMS)
def test_every_classifier_recognises_the_fakes(model, arm):
    for label in model.classes:
        answers = model.classify_many(model.generate(label, 50, seed=0), arm)
        assert np.mean([a.label == label and a.familiar for a in answers]) >= 0.94


def test_the_default_classifier_saw_no_photograph(model):
    card = model.manifest.classifiers["synthetic"]
    assert (card.photographs, card.composed_scenes) == (0, True)
    assert card.accuracies["test"].accuracy >= 0.995
    assert model.manifest.warnings == []
    assert sum(file.stat().st_size for file in model.bundle.folder.iterdir()) < 25e6


def test_a_blank_picture_is_unfamiliar_but_still_gets_a_class(model):
    answer = model.classify(np.full((64, 64, 3), 120, np.uint8))
    assert answer.familiar is False
    assert sum(answer.probabilities.values()) == pytest.approx(1, abs=1e-5)


def test_photographs_of_fruit_are_familiar_and_cartons_are_not(model, shared_data):
    fruit = model.classify_many(pictures(shared_data / "web-photos.tar.gz").values())
    cartons = model.classify_many(pictures(shared_data / "not-fruit.tar.gz").values())
    assert np.mean([answer.familiar for answer in fruit]) >= 0.85
    assert np.mean([not answer.familiar for answer in cartons]) >= 0.7


def test_published_results_open():
    paths = list(ROOT.glob("docs/results/*/results.json"))
    assert paths
    for path in paths:
        assert {cell.arm for cell in read_results(path).cells} >= set(ARMS)
