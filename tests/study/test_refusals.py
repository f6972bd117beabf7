"""Mistakes get one line that names the cause, and change nothing."""

import json
import socket

import pytest
from click.testing import CliRunner

from neverreal.cli import main
from neverreal.errors import NeverrealError
from neverreal_training import Study
from neverreal_training.runs.executors.pool import Pool
from neverreal_training.runs.folder import RunFolder
from neverreal_training.runs.job import Machine
from tests.study.running import grid


@pytest.fixture(autouse=True)
def no_workers(monkeypatch):
    """A run gets as far as its first job."""

    def submit(pool, job, placement):
        raise NeverrealError("first job")

    monkeypatch.setattr(Pool, "warm_up", lambda pool, most: None)
    monkeypatch.setattr(Pool, "prepare", lambda pool, *_: Machine(pool._device, "a machine"))
    monkeypatch.setattr(Pool, "submit", submit)


def error_of(*arguments):
    result = CliRunner().invoke(main, [*map(str, arguments)], catch_exceptions=False)
    assert result.exit_code != 0
    assert result.stderr.count("\n") == 1, result.stderr
    return result.stderr


@pytest.fixture
def begun(tiny_folder, tmp_path):
    command = grid(tiny_folder, tmp_path / "out", "--sizes", "8", "--device", "cpu")
    assert "first job" in error_of(*command)
    return command


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ("--recipe fast", "--recipe is smoke, not fast"),
        ("--protocol shared", "--protocol is matched, not shared"),
        ("--seed 3", "--seed is 0, not 3"),
        ("--size 64", "--size is 32, not 64"),
        ("--no-mirror", "--mirror is on, not off"),
        ("--split val", "--split is test, not val"),
        ("--network resnet18", "--network is unset, not resnet18"),
        ("--device cuda:1", "--device is cpu, not cuda"),
    ],
)
def test_other_settings_are_refused_by_name(begun, tmp_path, change, named):
    before = (tmp_path / "out/run.json").read_bytes()
    assert named in error_of(*begun, *change.split())
    assert (tmp_path / "out/run.json").read_bytes() == before


@pytest.mark.parametrize("change", ["--sizes 8,16", "--seeds 2", "--workers 3", "--margin 2"])
def test_what_leaves_the_numbers_alone_may_change(begun, change):
    assert "first job" in error_of(*begun, *change.split())


def test_other_data_is_refused(begun, tmp_path, draw_folder):
    other = draw_folder(tmp_path / "other", {"apple": 20, "banana": 20})
    assert "data fingerprint is" in error_of("grid", other, *begun[2:])


def test_another_command_is_refused(begun):
    assert "command is grid, not train" in error_of("train", *begun[1:8])


def test_other_synthetic_images_are_refused(tiny_folder, tmp_path):
    audit = ["audit", *grid(tiny_folder, tmp_path, "--synthetic")[1:]]
    assert "first job" in error_of(*audit, tiny_folder / "val")
    assert "--synthetic fingerprint is" in error_of(*audit, tiny_folder / "test")


def test_written_results_are_never_replaced_by_fewer(begun, tmp_path):
    with RunFolder.open(tmp_path / "out") as folder:
        folder.state.sizes, folder.state.seeds = [4, 16], [0, 1]
        folder.save()
    assert "--sizes 4,8,16" in error_of(*begun, "--seeds", "2")
    assert "--seeds 2 or more" in error_of(*begun, "--sizes", "4,16")


def test_a_second_run_at_once_is_refused(begun, tmp_path):
    with RunFolder.open(tmp_path / "out"):
        assert "Another run is using" in error_of(*begun)


@pytest.mark.parametrize(
    ("name", "content", "named"),
    [
        ("results.json", "mine", "would be overwritten"),
        ("model", "mine", "would be overwritten"),
        ("run.json", "[", "damaged"),
        ("run.json", json.dumps({"format": 99}), "format 99"),
    ],
)
def test_files_that_are_not_this_runs_are_left_alone(tiny_folder, tmp_path, name, content, named):
    (tmp_path / name).write_text(content)
    assert named in error_of(*grid(tiny_folder, tmp_path))
    assert (tmp_path / name).read_text() == content


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ("--sizes 8;16", "100,200"),
        ("--sizes 0,8", "--sizes takes whole numbers"),
        ("--sizes 17", "give --sizes up to 16"),
        ("--seeds 0", "--seeds takes"),
        ("--seed -1", "--seed takes"),
        ("--workers 0", "--workers takes"),
        ("--margin nan", "--margin is in points"),
        ("--size 48", "32"),
        ("--pretrained", "add --network"),
        ("--ray local --device cuda:1", "Ray picks the GPU"),
    ],
)
def test_bad_options(tiny_folder, tmp_path, options, named):
    assert named in error_of(*grid(tiny_folder, tmp_path, *options.split()))
    assert not (tmp_path / "run.json").exists()


def test_bad_paths(tiny_folder, tmp_path):
    assert "does not exist" in error_of(*grid(tmp_path / "nowhere", tmp_path / "out"))
    assert "is inside" in error_of(*grid(tiny_folder, tiny_folder / "out"))
    assert list(tmp_path.iterdir()) == []
    (tmp_path / "file").touch()
    assert "is a file" in error_of(*grid(tiny_folder, tmp_path / "file"))


def test_a_bad_ray_address_is_refused_at_once(tiny_folder, tmp_path):
    pytest.importorskip("ray")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        assert "Nothing answers" in error_of(*grid(tiny_folder, tmp_path, "--ray", address))
        assert "HOST:PORT" in error_of(*grid(tiny_folder, tmp_path, "--ray", f"ray://{address}"))


def test_the_recorded_command_repeats_the_options():
    study = Study("my data", "out", sizes=[8, 16], mirror=False, model=False, margin=2, quiet=True)
    assert study.command("grid") == (
        "neverreal grid 'my data' --out out --no-mirror --sizes 8,16 --margin 2 --no-model"
    )


def test_the_shareable_command_names_no_place_or_file():
    study = Study("/home/me/cells", "../runs/one", exclude=["scan-17.png"], ray="10.0.0.1:6379")
    assert study.command("grid", shareable=True) == (
        "neverreal grid cells --out one --exclude GLOB --ray ADDRESS"
    )
