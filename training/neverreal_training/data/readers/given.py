"""DATA, opened for the readers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from neverreal.labels import find_label
from neverreal_training.data.entries import spelled
from neverreal_training.data.options import DataOptions
from neverreal_training.data.walk import Exclusions, Folder, walk


@dataclass
class Given:
    root: Path  # the folder, the unpacked archive, or the table's folder
    table: Path | None  # if DATA is one
    options: DataOptions
    scratch: Callable[[], Path]  # a temporary folder, which lasts while the images are read
    is_archive: bool = False
    classes: Sequence[str] = ()  # those that the caller expects, if it knows

    @cached_property
    def exclusions(self) -> Exclusions:
        return Exclusions(self.options.exclude)

    @cached_property
    def tree(self) -> Folder:
        return walk(self.root, self.exclusions)

    @property
    def top(self) -> Folder:
        """The tree inside any wrapping folders."""
        top = self.tree
        while len(top.folders) == 1 and top.folders[0].folders:
            inner = top.folders[0]
            if self.expects(inner) and not any(map(self.expects, inner.folders)):
                break
            top = inner
        return top

    def expects(self, folder: Folder) -> bool:
        return find_label(spelled(folder.path.name), self.classes) is not None
