"""A folder as a tree of the files that may be images."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import translate
from itertools import count, islice
from pathlib import Path

from neverreal.errors import NeverrealError
from neverreal.images import SUFFIXES
from neverreal_training.data.wording import storable

MAX_ENTRIES = 2_000_000
MAX_DEPTH = 40
TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".parquet")

# Everything else is handed to the decoder, so an image is never lost to its file name.
_CLUTTER = {
    "__macosx",
    "__pycache__",
    "@eadir",
    "$recycle.bin",
    "thumbs.db",
    "ehthumbs.db",
    "icon\r",
}
_NOTE_NAMES = {"readme", "license", "licence", "copying", "notice", "notes", "authors", "citation"}
_NOTE_SUFFIXES = {
    *(".txt", ".md", ".rst", ".rtf", ".doc", ".docx", ".odt", ".pdf", ".html", ".htm", ".log"),
    *(".csv", ".tsv", ".xls", ".xlsx", ".json", ".jsonl", ".xml", ".yaml", ".yml", ".toml"),
    *(".ini", ".db", ".xmp", ".aae", ".url", ".lnk", ".cache", ".py", ".ipynb", ".sh", ".cff"),
}
# What programs hide, as opposed to a class such as `.22`.
_MADE_BY_PROGRAMS = re.compile(
    r"\.(_.*|git|svn|hg|dvc|v?env|cache|huggingface|ipynb_checkpoints|thumbnails|@__thumb"
    r"|appledouble|trash(es|ed-.*|-\d+)?|neverreal-.*)",
    re.IGNORECASE,
)
_MOST_SEARCHED = 1000


@dataclass
class Folder:
    path: Path
    files: list[Path] = field(default_factory=list)
    folders: list["Folder"] = field(default_factory=list)  # those with a file at some depth
    empty: list[Path] = field(default_factory=list)  # the other subfolders
    tables: list[Path] = field(default_factory=list)  # at any depth
    hidden: list[Path] = field(default_factory=list)  # images and folders of them, at any depth

    def all_files(self) -> Iterator[Path]:
        yield from self.files
        for folder in self.folders:
            yield from folder.all_files()


class Exclusions:
    """Globs that match a file's or a folder's name, or the end of its path."""

    def __init__(self, globs: Sequence[str] = ()) -> None:
        self._patterns = {glob: _compiled(glob) for glob in globs}
        self._matched: dict[str, str] = {}

    def __bool__(self) -> bool:
        return bool(self._patterns)

    def leaves_out(self, name: str) -> bool:
        stem, dot, suffix = name.rpartition(".")
        for glob, pattern in self._patterns.items():
            if pattern.match(f"/{name}/") or pattern.match(f"/{stem}{dot}{suffix.lower()}/"):
                self._matched[name] = glob
                return True
        return False

    @property
    def count(self) -> int:
        return len(self._matched)

    def unused(self) -> list[str]:
        used = Counter(self._matched.values())
        return [glob for glob in self._patterns if not used[glob]]


def _compiled(glob: str) -> re.Pattern[str]:
    bare = storable(glob).removeprefix("./").replace("**/", "").strip("/")
    return re.compile(translate(f"*/{bare.removesuffix('/**').removesuffix('/*')}/*"))


def is_clutter(name: str) -> bool:
    return name.startswith(".") or name.lower() in _CLUTTER or name.endswith(":Zone.Identifier")


def is_note(name: str) -> bool:
    name = name.lower()
    return name in _NOTE_NAMES or name[name.rfind(".") :] in _NOTE_SUFFIXES


def is_image_name(name: str) -> bool:
    return name[name.rfind(".") :].lower() in SUFFIXES


def shown(path: Path | str, root: Path) -> str:
    inside = str(path).removeprefix(os.path.join(root, ""))  # noqa: PTH118 (a tenth of the time)
    return storable(inside.replace(os.sep, "/"))


def walk(root: Path, exclusions: Exclusions | None = None) -> Folder:
    """Follows links, except those that lead back up. Everything is sorted by name."""
    seen = count(1)

    def excluded(path: Path) -> bool:
        return bool(exclusions and exclusions.leaves_out(shown(path, root)))

    def visit(path: Path, above: tuple[Path, ...]) -> Folder:
        if len(above) > MAX_DEPTH:
            raise NeverrealError(f"{root} has folders over {MAX_DEPTH} deep: flatten them.")
        folder = Folder(path)
        for entry in _entries(path):
            if next(seen) > MAX_ENTRIES:
                raise NeverrealError(f"{root} has over {MAX_ENTRIES:,} files: give a part of it.")
            child = path / entry.name
            if is_clutter(entry.name):
                if _hides_images(child) and not excluded(child):
                    folder.hidden.append(child)
                continue
            if not (child.is_dir() if entry.is_symlink() else entry.is_dir()):
                if entry.name.lower().endswith(TABLE_SUFFIXES) and not excluded(child):
                    folder.tables.append(child)
                if not is_note(entry.name) and not excluded(child):
                    folder.files.append(child)
                continue
            real = child.resolve()
            if any(ancestor.is_relative_to(real) for ancestor in above):
                continue
            before = exclusions.count if exclusions else 0
            subfolder = visit(child, (*above, real))
            folder.tables += subfolder.tables
            folder.hidden += subfolder.hidden
            if subfolder.files or subfolder.folders:
                folder.folders.append(subfolder)
            elif not exclusions or exclusions.count == before:
                folder.empty.append(child)
        return folder

    return visit(root, (root.resolve(),))


def _hides_images(path: Path) -> bool:
    if not path.name.startswith(".") or _MADE_BY_PROGRAMS.fullmatch(path.name):
        return False
    inside = (name for _, _, names in islice(os.walk(path), _MOST_SEARCHED) for name in names)
    return is_image_name(path.name) or any(map(is_image_name, inside))


def _entries(path: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(path) as entries:
            return sorted(entries, key=lambda entry: entry.name)
    except OSError as error:
        if path.name == "lost+found":
            return []
        raise NeverrealError(
            f"Cannot list {path} ({error.strerror}): make it readable, or move it away."
        ) from error
