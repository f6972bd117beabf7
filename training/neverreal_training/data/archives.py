"""A zip or tar archive as a temporary folder."""

import lzma
import os
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from neverreal.errors import NeverrealError
from neverreal_training.data.scratch import scratch_folder
from neverreal_training.data.text import ZIP, decoded
from neverreal_training.data.walk import MAX_ENTRIES
from neverreal_training.data.wording import storable

# Photographs hardly compress, and bitmaps of line art by a factor of some tens.
MAX_EXPANSION = 100
ALWAYS_ALLOWED_BYTES = 2**30

_UTF8_NAME = 0x800

Wanted = Callable[[PurePosixPath], bool]


@dataclass(frozen=True)
class _Member:
    name: str
    size: int = 0
    open: Callable[[], IO[bytes] | None] | None = None  # files only
    link: str | None = None  # relative to the member's folder


@contextmanager
def as_folder(path: Path, wanted: Wanted = lambda name: True) -> Iterator[Path]:
    """`path` itself if it is a folder, otherwise the wanted part of the archive, unpacked."""
    if path.is_dir():
        yield path
        return
    if not path.exists():
        raise NeverrealError(f"{path} does not exist: give a folder, an archive or a table.")
    with scratch_folder() as folder:
        try:
            _unpack(path, folder, wanted)
        except (
            tarfile.TarError,
            zipfile.BadZipFile,
            zlib.error,
            lzma.LZMAError,
            EOFError,
            OSError,
            RuntimeError,  # a password, or a compression method that zipfile lacks
            ValueError,
        ) as error:
            raise NeverrealError(
                f"Cannot unpack {path} ({storable(str(error))}): "
                "copy it again, or unpack it yourself and give the folder."
            ) from error
        yield folder


def _unpack(archive: Path, folder: Path, wanted: Wanted) -> None:
    allowed = max(ALWAYS_ALLOWED_BYTES, MAX_EXPANSION * archive.stat().st_size)
    total = 0
    links: dict[Path, str] = {}
    for count, member in enumerate(_members(archive), start=1):
        name = PurePosixPath(member.name)
        total += member.size
        if name.is_absolute() or ".." in name.parts:
            raise ValueError(f"the path {name} leads out of the archive")
        if total > allowed:
            raise ValueError(f"it would grow to more than {MAX_EXPANSION} times its size")
        if count > MAX_ENTRIES:
            raise ValueError(f"it holds more than {MAX_ENTRIES:,} files")
        if not wanted(name):
            continue
        target = folder / name
        target.parent.mkdir(parents=True, exist_ok=True)
        if member.link is not None:
            links[target] = member.link
        elif member.open and (source := member.open()):
            with source, target.open("wb") as copy:
                shutil.copyfileobj(source, copy)
        else:
            target.mkdir(exist_ok=True)
    # Links come last, so that nothing is ever written through one.
    for link, destination in links.items():
        link.symlink_to(destination)
    for link in links:
        if not link.resolve().is_relative_to(folder):
            raise ValueError(f"the link {link.relative_to(folder)} leads out of the archive")


def _members(archive: Path) -> Iterator[_Member]:
    if archive.is_file() and tarfile.is_tarfile(archive):
        return _tar_members(archive)
    if archive.is_file() and zipfile.is_zipfile(archive):
        return _zip_members(archive)
    raise NeverrealError(
        f"{archive} is neither a folder nor a complete zip or tar archive: "
        "give a folder of classes, or a .csv, .tsv, .jsonl or .parquet table."
    )


def _tar_members(archive: Path) -> Iterator[_Member]:
    with tarfile.open(archive) as tar:
        for entry in tar:
            if entry.isfile():
                yield _Member(entry.name, entry.size, partial(tar.extractfile, entry))
            elif entry.issym():
                yield _Member(entry.name, link=entry.linkname)
            elif entry.islnk():
                link = os.path.relpath(entry.linkname, PurePosixPath(entry.name).parent)
                yield _Member(entry.name, link=link)
            elif entry.isdir():
                yield _Member(entry.name)
        # tarfile takes a cut between two members for the end; a whole archive ends in zeros.
        tar.fileobj.seek(tar.offset)
        if tar.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise EOFError("it is cut short or damaged")


def _zip_members(archive: Path) -> Iterator[_Member]:
    with zipfile.ZipFile(archive) as zipped:
        # macOS writes UTF-8 names without saying so, and Windows its own code page.
        unstated = [entry for entry in zipped.infolist() if not entry.flag_bits & _UTF8_NAME]
        raw = [entry.orig_filename.encode("cp437") for entry in unstated]
        names = dict(zip(unstated, decoded(b"\n/\n".join(raw), ZIP).split("\n/\n"), strict=False))
        for entry in zipped.infolist():
            name = names.get(entry, entry.filename).replace("\\", "/")  # as PowerShell writes
            if entry.flag_bits & 1:
                raise ValueError("it has a password")
            if name.endswith("/"):
                yield _Member(name)
            elif stat.S_ISLNK(entry.external_attr >> 16):
                with zipped.open(entry) as link:
                    yield _Member(name, link=os.fsdecode(link.read(4096)))
            else:
                yield _Member(name, entry.file_size, partial(zipped.open, entry))
