"""Zips and tars, sound and unsound."""

import io
import os
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

import pytest

from neverreal.errors import NeverrealError
from neverreal_training.data import archives
from neverreal_training.data.load import load_dataset


@pytest.fixture(autouse=True)
def nothing_is_left_behind(tmp_path, monkeypatch):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    yield
    assert list(scratch.iterdir()) == []


def write_tar(path, *members):
    with tarfile.open(path, "w") as tar:
        for name, kind, content in members:
            entry = tarfile.TarInfo(name)
            entry.type = kind
            if kind == tarfile.REGTYPE:
                entry.size = len(content)
                tar.addfile(entry, io.BytesIO(content))
            else:
                entry.linkname = content
                tar.addfile(entry)
    return path


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar"])
def test_an_archive_loads_as_its_folder(kind, tiny_folder, tiny_dataset, tmp_path):
    shutil.make_archive(tmp_path / "photos", kind, tiny_folder.parent, tiny_folder.name)
    dataset = load_dataset(next(tmp_path.glob("photos.*")))
    assert (dataset.name, dataset.fingerprint) == ("photos", tiny_dataset.fingerprint)


def test_zips_from_macos_and_powershell(tiny_folder, tmp_path):
    path = tmp_path / "Archive.zip"
    with zipfile.ZipFile(path, "w") as zipped:
        for file in tiny_folder.rglob("*.png"):
            name = str(file.relative_to(tiny_folder.parent)).replace("apple", "peXXche")
            zipped.writestr(
                name.replace("/", "\\") if "banana" in name else name, file.read_bytes()
            )
            zipped.writestr(f"__MACOSX/{name}", b"resource fork")
    # Decomposed UTF-8 without the flag that announces it.
    path.write_bytes(path.read_bytes().replace(b"peXXche", "pe\u0302che".encode()))
    dataset = load_dataset(path)
    assert (dataset.classes, dataset.warnings) == (("banana", "orange", "pêche"), ())


def test_links_within_a_tar_are_followed(tmp_path):
    archive = write_tar(
        tmp_path / "links.tar",
        ("a/one.png", tarfile.REGTYPE, b"picture"),
        ("b/hard.png", tarfile.LNKTYPE, "a/one.png"),
        ("b/soft.png", tarfile.SYMTYPE, "../a/one.png"),
    )
    with archives.as_folder(archive) as folder:
        assert [file.read_bytes() for file in (folder / "b").iterdir()] == [b"picture"] * 2


def test_nothing_is_written_or_read_outside_the_archive(tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    unsafe = [
        [("../../outside/x.png", tarfile.REGTYPE, b"x")],
        [(f"{outside}/x.png", tarfile.REGTYPE, b"x")],
        [("a", tarfile.SYMTYPE, str(outside))],
        [("a", tarfile.SYMTYPE, str(outside)), ("a/x.png", tarfile.REGTYPE, b"x")],
        [("a", tarfile.SYMTYPE, str(outside)), ("a/x.png", tarfile.SYMTYPE, "y")],
        [("a/x.png", tarfile.LNKTYPE, "../../outside/x.png")],
    ]
    for members in unsafe:
        with pytest.raises(NeverrealError, match="Cannot unpack"):
            load_dataset(write_tar(tmp_path / "unsafe.tar", *members))
        assert list(outside.iterdir()) == []


def test_an_archive_that_would_explode_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "ALWAYS_ALLOWED_BYTES", 0)
    with zipfile.ZipFile(tmp_path / "bomb.zip", "w", zipfile.ZIP_DEFLATED) as zipped:
        zipped.writestr("a/zeros.bmp", bytes(2**21))
    with pytest.raises(NeverrealError, match="100 times its size"):
        load_dataset(tmp_path / "bomb.zip")


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar"])
def test_half_an_archive_is_refused(kind, tiny_folder, tmp_path):
    shutil.make_archive(tmp_path / "photos", kind, tiny_folder)
    path = next(tmp_path.glob("photos.*"))
    whole = path.read_bytes()
    cuts = [len(whole) // 2, 20, 0]
    if kind == "tar":
        with tarfile.open(path) as tar:
            cuts.append(tar.getmembers()[-5].offset)
    for cut in cuts:
        path.write_bytes(whole[:cut])
        with pytest.raises(NeverrealError, match=r"Cannot unpack|complete zip or tar"):
            load_dataset(path)


def test_a_zip_from_windows_with_accents(tiny_folder, tmp_path):
    path = tmp_path / "photos.zip"
    with zipfile.ZipFile(path, "w") as zipped:
        for file in tiny_folder.rglob("*.png"):
            name = file.relative_to(tiny_folder).as_posix().replace("/0.png", "/cafXX.png")
            zipped.writestr(name.replace("apple", "maYYYY"), file.read_bytes())
    content = path.read_bytes().replace(b"cafXX", "cafés".encode("cp850"))
    path.write_bytes(content.replace(b"maYYYY", "maçãs!".encode("cp850")))
    assert "train/maçãs!/cafés.png" in load_dataset(path).train.paths


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_unpacked_photographs_do_not_outlive_a_killed_run(ending, tiny_folder, tmp_path):
    archive = write_tar(tmp_path / "photos.tar", ("a/one.png", tarfile.REGTYPE, b"picture"))
    script = (
        "import pathlib, sys\n"
        "from neverreal_training.data.archives import as_folder\n"
        "with as_folder(pathlib.Path(sys.argv[1])) as folder:\n"
        "    print(folder, flush=True)\n"
        "    input()\n"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script, archive],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env={**os.environ, "TMPDIR": tempfile.tempdir},
    ) as run:
        unpacked = Path(run.stdout.readline().strip(), "a/one.png")
        load_dataset(tiny_folder / "test")
        assert unpacked.exists()
        run.send_signal(ending)
        assert run.wait() == -ending
    assert unpacked.exists() == (ending == signal.SIGKILL)
    load_dataset(tiny_folder / "test")
    assert not unpacked.exists()
