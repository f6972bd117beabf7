"""`neverreal evaluate`, with the shipped model on its own fakes."""

import csv
import json
import shutil
from html.parser import HTMLParser

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import neverreal
from neverreal.bundle import shipped_model
from neverreal.errors import NeverrealError
from neverreal.model import Prediction
from neverreal_training.cli.evaluate import evaluate
from neverreal_training.data.listing import listed, split_csv
from neverreal_training.data.load import load_dataset
from neverreal_training.data.options import DataOptions
from neverreal_training.evaluation import output
from neverreal_training.evaluation.run import Answer
from neverreal_training.evaluation.scores import score
from tests.data.helpers import texture, textures, write

SHIPPED = shipped_model()


@pytest.fixture(scope="module")
def fill():
    """Fills folders with fruit: {"test/apple": ("banana", 2)} files two bananas as apples."""
    model = neverreal.load()
    seeds = iter(range(10_000))

    def fill(root, folders):
        for folder, (fruit, count) in folders.items():
            (root / folder).mkdir(parents=True, exist_ok=True)
            seed = next(seeds)
            for number, pixels in enumerate(model.generate(fruit, count, seed)):
                Image.fromarray(pixels).save(root / folder / f"{fruit}-{seed}-{number}.png")
        return root

    return fill


def run(*arguments):
    done = CliRunner().invoke(evaluate, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def figures(*arguments):
    return json.loads(run(*arguments, "--json"))


def answers(out):
    with (out / "answers.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def scored_files(model, data, out, *options):
    run(model, data, "--out", out, *options)
    return {row["path"] for row in answers(out)}


def test_the_scores_of_known_answers():
    labels = np.repeat([0, 2], [90, 10])
    given = np.repeat([0, 1, 0, 2], [81, 9, 8, 2])
    scores = score(["sound", "dent", "crack"], labels, given, np.arange(100))
    assert scores.confusion == [[81, 9, 0], [0, 0, 0], [8, 0, 2]]
    assert (scores.accuracy, scores.balanced_accuracy) == pytest.approx((0.83, 0.55))
    assert (scores.majority_label, scores.majority, scores.majority_balanced) == ("sound", 0.9, 0.5)
    assert scores.balanced_low < 0.5 < 0.6 < scores.balanced_high
    _, crack = scores.per_class
    # Clopper and Pearson's interval for 2 of 10.
    assert (crack.low, crack.accuracy, crack.high) == pytest.approx((0.025, 0.2, 0.556), abs=1e-3)


def test_every_file_is_accounted_for(fill, tmp_path):
    folders = {"Apple": ("apple", 6), "banana": ("banana", 3), "=kiwi": ("orange", 2)}
    data = fill(fill(tmp_path / "data", folders), {"banana": ("apple", 1)})
    (data / "banana" / "cut.png").write_bytes(next(data.glob("Apple/*")).read_bytes()[:200])
    text = run(SHIPPED, data, "--out", tmp_path / "out")

    result = json.loads((tmp_path / "out/evaluation.json").read_bytes())
    assert result == figures(SHIPPED, data)
    assert result["confusion"] == [[6, 0, 0], [1, 3, 0], [0, 0, 0]]
    assert result["balanced_accuracy"] == pytest.approx((1 + 3 / 4) / 2)
    assert result["unknown_labels"] == {"=kiwi": 2}
    assert sum(result["left_out"].values()) + result["images"] == 13
    for told in ("87.5", "=kiwi (2)", "no images of orange", "banana/cut.png", "not known whether"):
        assert told in text

    rows = answers(tmp_path / "out")
    assert [row["correct"] for row in rows].count("True") == 9
    assert [(row["label"], row["note"]) for row in rows[:2]] == [("'=kiwi", "unknown label")] * 2
    assert rows[0]["path"].startswith("'=kiwi/")
    assert (len(rows), rows[-1]["path"], rows[-1]["answer"]) == (13, "banana/cut.png", "")
    model = neverreal.load()
    for row in rows[2:-1]:
        chances = model.classify(data / row["path"]).probabilities
        written = {name: float(row[f"p({name})"]) for name in chances}
        assert written == pytest.approx(chances, abs=1e-4)


def test_the_page_shows_the_mistakes_and_names_stay_text(fill, tmp_path):
    hostile = '<script>"&'
    data = fill(tmp_path / "data", {"orange": ("orange", 3), f"apple/{hostile}": ("banana", 2)})
    run(SHIPPED, data, "--out", tmp_path / "out", "--classifier", "real")
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = texts.append
    parser.feed((tmp_path / "out/evaluation.html").read_text())
    assert "script" not in dict(tags)
    assert [each["src"][:11] for tag, each in tags if tag == "img"] == ["data:image/"] * 2
    assert "".join(texts).count(f"apple/{hostile}/banana-") == 2
    assert "real classifier" in "".join(texts)


def test_one_specimen_does_not_fill_the_page(monkeypatch):
    def mistake(group, chance):
        said = Prediction("b", {"a": chance, "b": 1 - chance}, "real", None)
        return Answer(f"{group}-{chance}", "a", group, None, said, False, False)

    monkeypatch.setattr(output, "MISTAKES_SHOWN", 3)
    wrong = [mistake(1, 0.4), mistake(0, 0.03), mistake(0, 0.01), mistake(0, 0.02)]
    assert [each.path for each in output.worst_mistakes(wrong)] == ["0-0.01", "0-0.02", "1-0.4"]


def test_the_test_split_is_scored_unless_another_is_asked_for(fill, tmp_path):
    counts = {"train": 4, "val": 2, "test": 3}
    fruit = ("apple", "orange")
    data = fill(tmp_path, {f"{s}/{f}": (f, count) for s, count in counts.items() for f in fruit})
    result = figures(SHIPPED, data)
    assert (result["split"], result["images"], result["left_out"]["other_splits"]) == (
        "test",
        6,
        12,
    )
    assert figures(SHIPPED, data, "--split", "train")["images"] == 8
    assert figures(SHIPPED, data, "--split", "all")["images"] == 18
    shutil.rmtree(data / "test")
    assert figures(SHIPPED, data)["split"] == "val"
    with pytest.raises(NeverrealError, match="no test split: give --split train or val or all"):
        run(SHIPPED, data, "--split", "test")


@pytest.fixture
def trained(fill, tmp_path):
    """Folders without splits, a model that claims to come from them, and its test images."""
    data = fill(tmp_path / "photos", {name: (name, 20) for name in ("apple", "banana", "orange")})
    twice = next(data.glob("apple/*")).rename(data / "apple/misfiled.png")
    shutil.copy(twice, data / "orange")
    dataset = load_dataset(data, options=DataOptions(rules=1))
    model = shutil.copytree(SHIPPED, tmp_path / "run" / "model")
    manifest = json.loads((model / "manifest.json").read_bytes())
    manifest["dataset"] |= {"name": dataset.name, "fingerprint": dataset.fingerprint}
    (model / "manifest.json").write_text(json.dumps(manifest))
    return data, model, dataset, {each.path for each in listed(dataset) if each.split == "test"}


def test_a_models_own_data_gives_its_own_test_split(trained, fill, tmp_path):
    data, model, _, held_out = trained
    assert scored_files(model, data, tmp_path / "out") == held_out
    whole = figures(model, data, "--split", "all")
    assert f"learned from {59 - len(held_out)} of these" in whole["warnings"][0]

    fill(data, {"apple": ("apple", 1)})
    with pytest.raises(NeverrealError, match="also called photos"):
        run(model, data)
    assert figures(model, data, "--split", "all")["images"] == 62


def test_the_run_folder_tells_training_images_under_any_name(trained, fill, tmp_path):
    data, model, dataset, held_out = trained
    (model.parent / "split.csv").write_bytes(split_csv(dataset))
    assert scored_files(model, data, tmp_path / "out") == held_out
    for path in (data / "orange/misfiled.png", data / "apple/misfiled.png"):
        path.unlink()
    for path in list(data.glob("*/*")):
        path.rename(path.with_suffix(".renamed.png"))
    held_out = {path.replace(".png", ".renamed.png") for path in held_out}
    old = set(data.glob("*/*"))
    (new,) = set(fill(data, {"apple": ("apple", 1)}).glob("*/*")) - old
    assert scored_files(model.parent, data, tmp_path / "out") == {*held_out, f"apple/{new.name}"}

    learned = next(
        path for path in data.glob("apple/*renamed*") if f"apple/{path.name}" not in held_out
    )
    (data / "apple/one tree").mkdir()
    for path in (new, learned):
        path.rename(data / "apple/one tree" / path.name)
    assert scored_files(model, data, tmp_path / "out") == held_out

    for path in held_out:
        (data / path).unlink()
    with pytest.raises(NeverrealError, match="learned from all of"):
        run(model, data)


def test_validation_images_are_a_fair_test(tmp_path):
    counts = {"train": 4, "val": 2, "test": 3}
    names = [
        f"{s}/{c}/{n}.png" for s in counts for c in ("apple", "orange") for n in range(counts[s])
    ]
    data = textures(tmp_path / "photos", names)
    model = shutil.copytree(SHIPPED, tmp_path / "run" / "model")
    (model.parent / "split.csv").write_bytes(split_csv(load_dataset(data)))
    assert figures(model, data / "val")["images"] == 4
    assert "flatter" not in str(figures(model, data, "--split", "val")["warnings"])
    for split in counts:
        for path in data.glob(f"{split}/*/*"):
            write(tmp_path / "flat", {f"{path.parent.name}/{split}{path.name}": Image.open(path)})
    assert figures(model, tmp_path / "flat")["images"] == 6


def test_other_pictures_of_a_learned_specimen_are_left_out_or_named(tmp_path):
    names = [f"{c}/{c} {n}/0.png" for c in ("apple", "orange") for n in range(5)]
    data = textures(tmp_path / "photos", names)
    dataset = load_dataset(data)
    model = shutil.copytree(SHIPPED, tmp_path / "run" / "model")
    (model.parent / "split.csv").write_bytes(split_csv(dataset))
    learned = dataset.train.paths[0]
    write(data, {"apple/turned.png": texture(names.index(learned)).rotate(90)})
    assert scored_files(model, data, tmp_path / "out") == set(dataset.test.paths)

    later = write(tmp_path / "later", {learned: texture(50), "orange/new/0.png": texture(51)})
    result = figures(model, later)
    assert result["images"] == 2 and "groups of 1 image are named like" in result["warnings"][0]


def test_an_unknown_classifier_is_refused_before_data_is_read(tmp_path):
    with pytest.raises(NeverrealError, match="Choose from: synthetic"):
        run(SHIPPED, tmp_path / "absent", "--classifier", "best")


def test_labels_that_the_model_lacks_altogether_are_refused(fill, tmp_path):
    data = fill(tmp_path, {"0": ("apple", 1), "1": ("banana", 1)})
    with pytest.raises(NeverrealError, match=r"none of the labels .*\(0, 1\).*apple, banana"):
        run(SHIPPED, data)


def test_one_class_of_specimen_folders_is_that_class(fill, tmp_path):
    data = fill(tmp_path, {"apple/tree 1": ("apple", 2), "apple/tree 2": ("apple", 2)})
    assert figures(SHIPPED, data)["confusion"][0] == [4, 0, 0]
