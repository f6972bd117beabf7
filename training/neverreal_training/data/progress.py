"""A progress bar for reading images."""

from collections.abc import Iterator
from contextlib import contextmanager

import rich.progress
from rich.console import Console

from neverreal_training.data.reading import Progress


@contextmanager
def reading_bar(quiet: bool = False) -> Iterator[Progress]:
    console = Console(stderr=True)
    hidden = quiet or not console.is_terminal
    with rich.progress.Progress(console=console, transient=True, disable=hidden) as bar:
        task = bar.add_task("Reading images", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
