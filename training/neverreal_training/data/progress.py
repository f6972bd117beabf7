"""Loading with a progress bar, for commands."""

from pathlib import Path

from rich.console import Console
from rich.progress import Progress

from neverreal_training.data.dataset import Dataset
from neverreal_training.data.load import load_dataset


def load_with_progress(path: Path, size: int = 64) -> Dataset:
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Reading images", total=None)
        return load_dataset(
            path, size, lambda done, total: bar.update(task, completed=done, total=total)
        )
