import hashlib
import io
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import neverreal
from neverreal import NeverrealError
from neverreal.noise import noise
from tests.serving.pictures import picture, saved


def test_imports_stay_light():
    script = (
        "import sys, neverreal, neverreal.cli.serve; assert 'numpy' not in sys.modules;"
        "neverreal.load().generate('apple'); import neverreal.api.app;"
        "assert not {'torch', 'ts', 'neverreal_training'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_an_image_depends_only_on_label_seed_and_number(model):
    many = model.generate("banana", 70, seed=5).astype(int)
    assert many.shape == (70, 64, 64, 3)
    for start, count in [(0, 1), (3, 20), (62, 4), (69, 1)]:
        some = model.generate("BANANA", count, seed=5, start=start)
        assert np.abs(some - many[start : start + count]).max() <= 1
    assert not np.array_equal(model.generate("banana", 70, seed=6), many)


def test_noise_is_standard_normal_and_never_repeats_across_seeds():
    rows = np.concatenate([noise(seed, range(200), 32) for seed in (0, 1, 2**32, 2**64 - 1)])
    assert len(np.unique(rows, axis=0)) == 800
    assert (rows.mean(), rows.std()) == pytest.approx((0, 1), abs=0.02)


def test_a_seed_keeps_its_meaning_between_releases():
    assert noise(7, range(64, 65), 2)[0].tolist() == pytest.approx([-0.7087387, -0.0312454])


def test_every_kind_of_source_gives_one_answer(model, tmp_path):
    path = tmp_path / "a.png"
    picture().save(path)
    expected = model.classify(path.read_bytes(), "real")
    sources = [path, str(path), picture(), np.asarray(picture())] * 5
    for prediction in model.classify_many(sources, "real"):
        assert prediction.probabilities == pytest.approx(expected.probabilities, abs=1e-5)
    assert expected.label == max(expected.probabilities, key=expected.probabilities.get)


def test_a_batch_keeps_its_order(model):
    pixels = np.concatenate([model.generate(label, 7, seed=0) for label in model.classes])
    for together, alone in zip(
        model.classify_many(pixels), map(model.classify, pixels), strict=True
    ):
        assert together.probabilities == pytest.approx(alone.probabilities, abs=1e-5)


def test_the_callers_image_is_left_alone(model):
    image = Image.open(io.BytesIO(saved(picture(), "JPEG")))
    model.classify(image)
    assert image.size == picture().size


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.generate("kiwi"), "apple, banana, orange"),
        (lambda m: m.generate("apple", 0), "count"),
        (lambda m: m.generate("apple", seed=-1), "seed"),
        (lambda m: m.classify(picture(), "best"), "synthetic"),
        (lambda m: m.classify(np.zeros((64, 64, 3))), "float64"),
        (lambda m: m.classify(m.generate("apple", 2)), "classify_many"),
        (lambda m: m.classify(__file__), "test_model.py.*not an image"),
        (lambda m: neverreal.load(device="tpu"), "auto, cpu or cuda"),
    ],
)
def test_mistakes_are_explained(model, call, message):
    with pytest.raises(NeverrealError, match=message):
        call(model)


def test_labels_match_across_case_and_accent_forms(copy_model):
    model = neverreal.load(copy_model(classes=["Cre\u0300me <b>", "pear", "Pear"]))
    assert [model.class_index(label) for label in ("CRÈME <B>", "pear", "Pear")] == [0, 1, 2]
    with pytest.raises(NeverrealError, match="pear, Pear"):
        model.class_index("PEAR")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format": 3, "classes": None}, "newer.*Upgrade"),
        ({"classes": None}, "damaged.*classes"),
        ({"classes": ["a", "b"]}, "damaged.*classes"),
        ({"image_size": 32}, "damaged.*image size"),
        ({"classes": ["apple", "apple", "orange"]}, "damaged.*repeats .apple."),
        ({"noise_size": 3}, "damaged.*do not run"),
        ({"files": {}}, "damaged.*generator.onnx"),
        ({"files": {"../model/manifest.json": ""}}, "damaged.*missing"),
    ],
)
def test_a_wrong_manifest_is_refused_in_one_line(copy_model, changes, message):
    with pytest.raises(NeverrealError, match=message) as caught:
        neverreal.load(copy_model(**changes), device="cpu")
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("name", ["manifest.json", "generator.onnx", "classifier-mixed.pt"])
def test_a_cut_or_missing_file_is_named(copy_model, name):
    folder = copy_model()
    (folder / name).write_bytes((folder / name).read_bytes()[:-9])
    with pytest.raises(NeverrealError, match=f"damaged: {name}"):
        neverreal.load(folder)
    (folder / name).unlink()
    with pytest.raises(NeverrealError, match=name):
        neverreal.load(folder)


def test_a_file_that_is_no_network_is_named(copy_model):
    folder = copy_model(files={"generator.onnx": hashlib.sha256(b"junk").hexdigest()})
    (folder / "generator.onnx").write_bytes(b"junk")
    with pytest.raises(NeverrealError, match=r"generator\.onnx does not load"):
        neverreal.load(folder)


def test_a_run_folder_stands_for_its_model(copy_model):
    folder = copy_model()
    assert neverreal.load(folder.parent).bundle.folder == folder


@pytest.mark.parametrize("lone", ["photos", b"bytes", np.zeros((64, 64, 3), np.uint8)])
def test_one_image_is_not_taken_for_many(model, lone):
    with pytest.raises(NeverrealError, match="use classify"):
        model.classify_many(lone)


def test_a_missing_file_and_a_number_as_label_are_named(model):
    with pytest.raises(NeverrealError, match=r"Cannot read nope\.png"):
        model.classify("nope.png")
    with pytest.raises(NeverrealError, match="Unknown label '0'"):
        model.generate(0)
