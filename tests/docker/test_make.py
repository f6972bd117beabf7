"""The Makefile's Docker targets, against a stand-in for Docker that records its arguments."""

import csv
import json
import os
import shutil
import sys

import pytest

STAND_IN = """#!{python} -IS
import json, os, sys
with open({log!r}, "a") as log:
    print(json.dumps(sys.argv[1:]), file=log)
if "--entrypoint" in sys.argv and "python" in sys.argv:  # the image's Python is ours
    os.execv({python!r}, [{python!r}, *sys.argv[sys.argv.index("-c") :]])
sys.exit(sys.argv[1] in {failing!r})
"""


@pytest.fixture
def stand_in(make, tmp_path):
    """Installs the stand-in, whose `failing` commands fail. Returns a reader of its calls."""
    folder, log = tmp_path / "bin", tmp_path / "calls.jsonl"
    folder.mkdir()
    log.touch()
    make.environment |= {
        "PATH": f"{folder}:{os.environ['PATH']}",
        "HF_HUB_CACHE": str(tmp_path / "hub"),
        "OFFLINE_DIR": str(tmp_path / "offline"),
        "OFFLINE": "",
    }

    def install(failing=()):
        program = folder / "docker"
        program.write_text(STAND_IN.format(python=sys.executable, log=str(log), failing=failing))
        program.chmod(0o755)
        return lambda command: [
            call for call in map(json.loads, log.read_text().splitlines()) if call[0] == command
        ]

    return install


def mounts_of(run):
    return list(csv.reader(word[8:] for word in run if word.startswith("--mount=")))


def test_without_docker_grid_names_the_equivalent_command(make, tmp_path):
    for tool in ("bash", "dirname"):
        (tmp_path / tool).symlink_to(shutil.which(tool))
    make.environment["PATH"] = str(tmp_path)
    output = make("grid", succeeds=False, DATA="my photos", ARGS="--seeds 1")
    assert "Docker is not installed" in output
    assert r"neverreal grid my\ photos --out runs/grid --seeds 1" in output
    output = make("grid", succeeds=False, FROM="copy.zip")
    assert "neverreal fetch fruits360 --out data/fruits360 --from copy.zip && " in output


def test_a_base_that_cannot_be_pulled_names_the_way_out(make, stand_in):
    calls = stand_in(failing=("image", "pull"))
    output = make("up", succeeds=False)
    assert "'make offline'" in output
    assert "OFFLINE=1" in output
    assert not calls("build")


@pytest.mark.parametrize("name", ["two words", "a,b:c", 'it\'s "$HOME" `id` $(id) #é'])
def test_paths_reach_the_container_as_typed(make, stand_in, tmp_path, name):
    calls = stand_in()
    data, out = tmp_path / f"in {name}", tmp_path / f"out {name}"
    data.mkdir()
    make("grid", DATA=data, OUT=out, ARGS="--network 'a b'", CPUS=1.5)
    (run,) = calls("run")
    assert run[-6:] == ["grid", str(data), "--out", str(out), "--network", "a b"]
    mounts = mounts_of(run)
    assert "label=disable" in run  # or SELinux denies them
    assert ["type=bind", f"source={data}", f"target={data}", "readonly"] in mounts
    assert ["type=bind", f"source={out}", f"target={out}"] in mounts
    assert run[run.index("--user") + 1] == f"{os.getuid()}:{os.getgid()}"
    assert run[run.index("--cpus") + 1] == "1.5"


@pytest.mark.parametrize(
    ("gpu", "image", "torch"),
    [("", "neverreal-train:cpu", "TORCH=cpu"), ("1", "neverreal-train:gpu", "TORCH=pypi")],
)
def test_gpu_chooses_the_torch_build_and_the_device(make, stand_in, tmp_path, gpu, image, torch):
    calls = stand_in()
    make("grid", DATA=tmp_path / "bin", OUT=tmp_path / "out", GPU=gpu, TORCH="")
    (build,), (run,) = calls("build"), calls("run")
    assert {image, torch, f"GPU={gpu}"} <= set(build)
    assert image in run
    assert ("--gpus" in run) == (run[-2:] == ["--device", "cuda"]) == bool(gpu)


@pytest.mark.parametrize(
    ("target", "variables", "cause"),
    [
        ("grid", {"DATA": "nowhere"}, "DATA=nowhere does not exist"),
        ("grid", {"FROM": "nowhere"}, "FROM=nowhere does not exist"),
        ("grid", {"DATA": "docs", "FROM": "docs"}, "not both"),
        ("grid", {"ARGS": "--out /tmp/lost"}, "as OUT="),
        ("grid", {"RAY": "yes"}, "a number of workers"),
        ("up", {"MODEL": "docs"}, "has no manifest.json"),
        ("images", {"OFFLINE": "1"}, "Run 'make offline' first"),
        ("images", {"PACKAGE_INDEX": "https://me:secret@127.0.0.1/"}, "would stay in the images"),
    ],
)
def test_mistakes_are_named_before_anything_is_built(make, stand_in, target, variables, cause):
    calls = stand_in()
    assert cause in make(target, succeeds=False, **variables)
    assert not calls("build")


def test_links_that_the_container_cannot_follow_are_refused(make, stand_in, tmp_path):
    stand_in()
    data = tmp_path / "data"
    (data / "apple").mkdir(parents=True)
    (data / "pear").symlink_to("apple")
    make("grid", DATA=data, OUT=tmp_path / "out")
    (data / "plum").symlink_to(tmp_path / "bin")
    output = make("grid", succeeds=False, DATA=data, OUT=tmp_path / "out")
    assert f"links to {tmp_path / 'bin'}" in output


def shown_for_table(make, stand_in, table, cells, **variables):
    """The read-only folders of the study's container."""
    calls = stand_in()
    rows = [["shot", "label"], *([cell, f"class {n % 2}"] for n, cell in enumerate(cells))]
    with table.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    make("grid", DATA=table, ARGS="--seeds 2 --image-column shot", **variables)
    mounts = mounts_of(calls("run")[-1])
    return sorted(mount[2].removeprefix("target=") for mount in mounts if "readonly" in mount)


def test_the_container_sees_every_image_that_a_table_names(make, stand_in, tmp_path, draw):
    here = tmp_path / "project" / "labels"
    outside = [tmp_path / name for name in ("project/above", 'far, "away"', "disk")]
    for folder in (here / "below", tmp_path / "private", *outside):
        folder.mkdir(parents=True)
        draw("apple", 0).save(folder / "a.png")
    draw("apple", 1).save(here / "beside.png")
    (here / "linked").symlink_to(tmp_path / "disk")
    cells = ["beside.png", "below/a.png", "../above/a.png", outside[1] / "a.png", "linked/a.png"]
    cells.append(tmp_path / "gone" / "a.png")
    shown = shown_for_table(make, stand_in, here / "t.CSV", cells, OUT=tmp_path / "out")
    assert shown == sorted(map(str, [here, *outside]))


def test_many_folders_are_shown_through_their_parent(make, stand_in, tmp_path):
    cells = [tmp_path / "patients" / str(number) / "a.png" for number in range(100)]
    for cell in (*cells, tmp_path / "labels" / "t.csv"):
        cell.parent.mkdir(parents=True)
        cell.touch()
    shown = shown_for_table(make, stand_in, tmp_path / "labels/t.csv", cells, OUT=tmp_path / "out")
    assert shown == [str(tmp_path / "labels"), str(tmp_path / "patients")]
