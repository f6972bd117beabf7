"""A folder as a tree of the files that may be images."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from neverreal.errors import NeverrealError

MAX_ENTRIES = 2_000_000
MAX_DEPTH = 40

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


@dataclass
class Folder:
    path: Path
    files: list[Path] = field(default_factory=list)
    folders: list["Folder"] = field(default_factory=list)  # those with a file at some depth
    empty: list[Path] = field(default_factory=list)  # the other subfolders

    def all_files(self) -> Iterator[Path]:
        yield from self.files
        for folder in self.folders:
            yield from folder.all_files()


def is_clutter(name: str) -> bool:
    return name.startswith(".") or name.lower() in _CLUTTER or name.endswith(":Zone.Identifier")


def is_note(name: str) -> bool:
    name = name.lower()
    return name in _NOTE_NAMES or name[name.rfind(".") :] in _NOTE_SUFFIXES


def walk(root: Path) -> Folder:
    """Follows links, except those that lead back up. Everything is sorted by name."""
    seen = count(1)

    def visit(path: Path, above: tuple[Path, ...]) -> Folder:
        if len(above) > MAX_DEPTH:
            raise NeverrealError(f"{root} has folders over {MAX_DEPTH} deep: flatten them.")
        folder = Folder(path)
        for entry in _entries(path):
            if next(seen) > MAX_ENTRIES:
                raise NeverrealError(f"{root} has over {MAX_ENTRIES:,} files: give a part of it.")
            child = path / entry.name
            if is_clutter(entry.name):
                continue
            if not (child.is_dir() if entry.is_symlink() else entry.is_dir()):
                if not is_note(entry.name):
                    folder.files.append(child)
                continue
            real = child.resolve()
            if any(ancestor.is_relative_to(real) for ancestor in above):
                continue
            subfolder = visit(child, (*above, real))
            if subfolder.files or subfolder.folders:
                folder.folders.append(subfolder)
            else:
                folder.empty.append(child)
        return folder

    return visit(root, (root.resolve(),))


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
