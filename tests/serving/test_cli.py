import json
import socket
from importlib.metadata import EntryPoint

import numpy as np
import pytest
from PIL import Image

from neverreal import cli
from tests.serving.pictures import picture, saved


def assert_one_line(result, *phrases):
    assert result.exit_code != 0
    (line,) = result.stderr.splitlines()
    assert all(phrase in line for phrase in phrases), line


def test_generate_writes_the_models_images_and_keeps_other_seeds(run, model, tmp_path):
    assert run("generate", "Banana", "--count", 20, "--seed", 4, "--out", tmp_path).exit_code == 0
    files = sorted((tmp_path / "banana").iterdir())
    written = np.array([Image.open(file) for file in files], int)
    assert np.abs(written - model.generate("banana", 20, seed=4)).max() <= 1
    assert "seed 5" in run("generate", "banana", "--seed", 5, "--out", tmp_path).stdout
    assert len(list((tmp_path / "banana").iterdir())) == 21


@pytest.mark.parametrize(("label", "name"), [("../up", ".._up"), ("..", "_"), ("é <i>", "é <i>")])
def test_a_class_name_stays_inside_the_folder(run, copy_model, tmp_path, label, name):
    run(
        "generate",
        label,
        "--out",
        tmp_path / "out",
        "--model",
        copy_model(classes=[label, "b", "c"]),
    )
    assert [path.parent for path in tmp_path.rglob("*.png")] == [tmp_path / "out" / name]


def test_generate_takes_several_classes_or_all(run, model, tmp_path):
    for labels, expected in [
        ((), model.classes),
        (("orange", "Apple", "apple"), ("apple", "orange")),
    ]:
        out = tmp_path / str(len(labels))
        assert run("generate", *labels, "--count", 2, "--seed", 1, "--out", out).exit_code == 0
        assert sorted(path.name for path in out.iterdir()) == list(expected)
        for label in expected:
            written = np.array([Image.open(file) for file in sorted((out / label).iterdir())], int)
            assert np.abs(written - model.generate(label, 2, seed=1)).max() <= 1


def test_classes_never_share_a_folder(run, copy_model, tmp_path):
    run("generate", "--out", tmp_path / "out", "--model", copy_model(classes=["a/b", "a_b", "A_B"]))
    assert len({path.parent for path in tmp_path.rglob("*.png")}) == 3


def test_classify_walks_folders_and_names_what_it_cannot_read(run, model, tmp_path):
    good = saved(picture(), "JPEG")
    (tmp_path / "deep").mkdir()
    (tmp_path / "deep" / "loop").symlink_to(tmp_path)
    files = {"a.jpg": good, "cut.jpg": good[:900], "deep/no suffix": good}
    for name, content in (files | {".hidden.jpg": b"x", "notes.txt": b"x"}).items():
        (tmp_path / name).write_bytes(content)
    result = run("classify", tmp_path, "--json", "--classifier", "mixed")
    expected = model.classify(good, "mixed")
    assert [json.loads(line) for line in result.stdout.splitlines()] == [
        {"path": str(tmp_path / name), **vars(expected)} for name in ("a.jpg", "deep/no suffix")
    ]
    assert_one_line(result, "cut.jpg", "truncated")


def test_classify_keeps_escapes_from_the_terminal(run, tmp_path):
    picture().save(tmp_path / "[red]\x1b]0;x\n.png")
    result = run("classify", tmp_path)
    assert result.exit_code == 0
    assert result.stdout.startswith(f"{tmp_path}/[red]\\x1b]0;x\\n.png\t")


def test_mistakes_give_one_line(run, tmp_path):
    assert_one_line(run("generate", "kiwi"), "kiwi", "apple, banana, orange")
    assert_one_line(run("generate", "apple", "--count", 0), "--count")
    assert_one_line(run("generate", "apple", "--out", f"{__file__}/x"), "Not a directory")
    assert_one_line(run("classify", tmp_path), "no images")
    assert_one_line(run("classify", tmp_path / "gone.png"), "does not exist")
    assert_one_line(run("classify", __file__), "not an image")
    assert_one_line(run("serve", "--model", tmp_path), "not a model folder")


def test_serve_refuses_a_taken_port(run):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert_one_line(run("serve", "--port", taken.getsockname()[1]), "in use", "--port")


def test_serve_refuses_a_newer_model(run, copy_model):
    assert_one_line(run("serve", "--model", copy_model(format=99)), "newer")


@pytest.mark.parametrize(("java", "cause"), [(None, "no java"), ("echo Error: too old", "too old")])
def test_serve_names_a_missing_or_broken_java(run, monkeypatch, tmp_path, java, cause):
    if java:
        (tmp_path / "bin").mkdir()
        (tmp_path / "bin" / "java").write_text(f"#!/bin/sh\n{java}\n")
        (tmp_path / "bin" / "java").chmod(0o755)
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    assert_one_line(run("serve", "--port", 0, "--backend", "torchserve"), "Java 17", cause)


def test_a_command_whose_extra_is_missing_says_which(run, monkeypatch, tmp_path):
    (tmp_path / "needy.py").write_text("raise ModuleNotFoundError(name='timm.models')")
    monkeypatch.syspath_prepend(tmp_path)
    plugin = EntryPoint("grid", "needy:grid", "neverreal.commands")
    monkeypatch.setattr(cli, "entry_points", lambda **_: [plugin])
    assert_one_line(run("grid", "data", "--out", "x"), "neverreal[train]")
    assert "grid" in run("--help").stdout
