"""Building the published splits, from a small stand-in for the official repository."""

import dataclasses
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from click.testing import CliRunner

from neverreal.cli import main
from neverreal.errors import NeverrealError
from neverreal_training.data import fetch as fetching
from neverreal_training.data.load import load_dataset
from neverreal_training.data.selection import select, shares
from neverreal_training.data.sources import SOURCES

SMALL = dataclasses.replace(SOURCES["fruits360"], train=8, val=2, test=4)
VARIETIES = {"Apple Red": 12, "Apple Golden": 20, "Banana": 10, "Orange": 10, "Pineapple": 1}


@pytest.fixture(scope="module")
def official(tmp_path_factory, draw):
    root = tmp_path_factory.mktemp("official") / "Fruit-Images-Dataset"
    for variety, count in VARIETIES.items():
        for split, frames in (("Training", range(count)), ("Test", range(100, 104))):
            (root / split / variety).mkdir(parents=True)
            for frame in frames:
                draw(variety, frame, 24).save(root / split / variety / f"{frame}_100.jpg")
    (root / "LICENSE").write_text("MIT")
    return root


@pytest.fixture(scope="module")
def expected(official, tmp_path_factory):
    out = tmp_path_factory.mktemp("expected")
    fetching.fetch(SMALL, out, official)
    return contents(out)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def test_varieties_and_frames_are_even(expected, official):
    folders = Counter(name.rpartition("/")[0] for name in expected)
    assert [folders[f"{split}/apple/Apple Red"] for split in ("train", "val", "test")] == [4, 1, 2]
    golden = [int(Path(name).name[:-8]) for name in expected if "Golden" in name]
    assert sorted(golden) == [2, 6, 10, 14, 18, 101, 103]
    assert len(expected) == 3 * 14 + 2
    assert expected["LICENSE"] == b"MIT"
    original = official / "Test/Banana/100_100.jpg"
    assert expected["test/banana/Banana/100_100.jpg"] == original.read_bytes()


def test_a_small_variety_gives_all_it_has():
    assert shares({"a": 2, "b": 50, "c": 50}, 13) == {"a": 2, "b": 5, "c": 6}
    assert shares({"a": 2, "b": 3}, 13) == {"a": 2, "b": 3}


def test_name_and_credit_travel_with_the_folder(official, tmp_path):
    fetching.fetch(SMALL, tmp_path / "new/fruit", official)
    archive = shutil.make_archive(tmp_path / "sent", "zip", tmp_path / "new")
    dataset = load_dataset(Path(archive))
    assert (dataset.name, dataset.credit) == (SMALL.name, SMALL.credit)
    assert dataset.classes == ("apple", "banana", "orange")


def test_from_an_archive(official, expected, tmp_path):
    archive = shutil.make_archive(tmp_path / "master", "zip", official.parent)
    fetching.fetch(SMALL, tmp_path / "out", Path(archive))
    assert contents(tmp_path / "out") == expected


def repository_in(folder):
    """Makes `folder` a git repository that allows blobless clones. Returns a way to run git."""
    if not shutil.which("git"):
        pytest.skip("needs git")

    def git(*arguments):
        who = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
        return subprocess.check_output(["git", *who, *arguments], cwd=folder, text=True).strip()

    git("init", "-q")
    git("config", "uploadpack.allowFilter", "true")
    return git


def commit_all(git):
    git("add", "--force", ".")
    git("commit", "-qm", "a release")
    return git("rev-parse", "@")


def test_cloning_finds_the_pinned_folders_in_the_history(official, expected, tmp_path):
    repository = shutil.copytree(official, tmp_path / "repository")
    git = repository_in(repository)
    git("add", ".")
    copy = git("write-tree")
    folders = [path.relative_to(official).as_posix() for path in official.glob("T*/[ABO]*")]
    trees = {folder: git("rev-parse", f"{copy}:{folder}") for folder in folders}
    pinned = dataclasses.replace(SMALL, repository=repository.as_uri(), trees=trees)

    git("rm", "-qr", "--cached", "Training/Apple Red", "Test/Apple Red")
    git("commit", "-qm", "before one variety")
    # The release that we copied had an apple that we did not take, and what zip files lose.
    for split in ("Training", "Test"):
        shutil.copytree(repository / split / "Pineapple", repository / split / "Apple New")
    (repository / "Training/Banana/Thumbs.db").write_text("clutter")
    (repository / "Test/Orange/100_100.jpg").chmod(0o755)
    commit_all(git)
    shutil.copyfile(*(repository / f"Test/{name}/100_100.jpg" for name in ("Pineapple", "Banana")))
    commit_all(git)

    fetching.fetch(pinned, tmp_path / "pinned")
    assert contents(tmp_path / "pinned") == expected


def test_cloning_takes_the_pinned_commit(official, expected, tmp_path):
    repository = shutil.copytree(official, tmp_path / "repository")
    git = repository_in(repository)
    pinned = dataclasses.replace(
        SMALL, repository=repository.as_uri(), commit=commit_all(git), trees={}
    )
    git("rm", "-qr", "Training/Apple Red", "Test/Apple Red")
    git("commit", "-qm", "later")

    fetching.fetch(pinned, tmp_path / "pinned")
    assert contents(tmp_path / "pinned") == expected

    fetching.fetch(SMALL, tmp_path / "mirror", repository / ".git")
    assert [path.name for path in (tmp_path / "mirror/train/apple").iterdir()] == ["Apple Golden"]

    absent = dataclasses.replace(SMALL, repository=(tmp_path / "absent").as_uri())
    with pytest.raises(NeverrealError, match=r"Cannot clone .*--from"):
        fetching.fetch(absent, tmp_path / "failed")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["mirror", "pinned", "repository"]


def test_running_again_restores_and_never_replaces(official, expected, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    fetching.fetch(SMALL, tmp_path, official)
    assert fetching.already_fetched(SMALL, tmp_path)

    shutil.rmtree(tmp_path / "train/banana")
    assert not fetching.already_fetched(SMALL, tmp_path)
    fetching.fetch(SMALL, tmp_path, official)
    assert contents(tmp_path) == {**expected, "notes.txt": b"mine"}

    for name in ("test/banana/Banana/100_100.jpg", "test/banana/mine.jpg"):
        (tmp_path / name).write_text("mine")
        before = contents(tmp_path)
        with pytest.raises(NeverrealError, match=name):
            fetching.fetch(SMALL, tmp_path, official)
        assert contents(tmp_path) == before
    with pytest.raises(NeverrealError, match="holds Fruits-360"):
        fetching.fetch(SOURCES["three-body"], tmp_path, official)


def test_a_folder_of_other_images_is_refused(official, tmp_path, draw_folder):
    draw_folder(tmp_path, {"cats": 1})
    with pytest.raises(NeverrealError, match="holds other files"):
        fetching.fetch(SMALL, tmp_path, official)


def test_the_wrong_repository_leaves_nothing(official, tmp_path):
    with pytest.raises(NeverrealError, match="not a copy of"):
        fetching.fetch(SOURCES["three-body"], tmp_path / "out", official)
    assert list(tmp_path.iterdir()) == []


def test_a_training_film_filed_among_the_test_varieties_is_passed_over(official, tmp_path):
    copy = shutil.copytree(official, tmp_path / "copy")
    shutil.copytree(copy / "Training/Apple Red", copy / "Test/Apple 22")
    assert select(SMALL, copy).keys() == select(SMALL, official).keys()


def test_the_command_accepts_a_copy_that_lacks_files_and_says_so(official, tmp_path, monkeypatch):
    absent = (tmp_path / "absent").as_uri()
    monkeypatch.setitem(
        SOURCES, "fruits360", dataclasses.replace(SMALL, train=9, repository=absent)
    )
    command = ["fetch", "fruits360", "--out", str(tmp_path / "out")]
    # The second run finds its work done, and needs no repository.
    for arguments in ([*command, "--from", str(official)], command):
        result = CliRunner().invoke(main, arguments)
        assert result.exit_code == 0, result.output
        assert "fingerprint differs" in result.output
        assert ["banana", "9", "1", "4", "1", "1"] in map(str.split, result.output.splitlines())


@pytest.mark.slow
@pytest.mark.parametrize("name", SOURCES)
def test_the_published_splits(name, shared_data, tmp_path):
    source = SOURCES[name]
    dataset = fetching.fetch(source, tmp_path, shared_data / f"{name}.tar.gz")
    assert dataset.fingerprint == source.fingerprint
    for split, count in (("train", 1300), ("val", 130), ("test", 484)):
        assert [len(list(c.glob("*/*"))) for c in (tmp_path / split).iterdir()] == [count] * 3
    assert set(dataset.val.groups) <= set(dataset.train.groups)
    assert set(dataset.test.groups).isdisjoint(dataset.train.groups) == (name == "three-body")


@pytest.mark.slow
def test_a_clone_of_a_later_release_gives_the_published_fruit(shared_data, tmp_path):
    shutil.unpack_archive(shared_data / "fruits360.tar.gz", tmp_path, filter="data")
    git = repository_in(tmp_path / "fruits360")
    commit_all(git)
    git("rm", "-qr", "Training/Apple Pink Lady", "Test/Apple Pink Lady")
    commit_all(git)
    source = dataclasses.replace(SOURCES["fruits360"], repository=(tmp_path / "fruits360").as_uri())
    assert fetching.fetch(source, tmp_path / "out").fingerprint == source.fingerprint
