"""`neverreal generate`."""

import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from neverreal.cli import options
from neverreal.labels import folded
from neverreal.terminal import printable

if TYPE_CHECKING:
    from neverreal.runtime import Device, Runtime


@click.command()
@click.argument("labels", nargs=-1, metavar="[LABEL]...")
@click.option(
    "--count", type=click.IntRange(min=1), default=1, show_default=True, help="Of each class."
)
@click.option("--seed", type=int, help="The same seed gives the same images.  [default: random]")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="fakes",
    show_default=True,
    metavar="DIR",
)
@options.model
@options.runtime
@options.device
def generate(
    labels: tuple[str, ...],
    count: int,
    seed: int | None,
    out: Path,
    folder: Path | None,
    runtime: "Runtime",
    device: "Device",
) -> None:
    """Write fakes of each LABEL, or of every class, to DIR/LABEL/*.png."""
    options.one_thread_a_call()
    from neverreal.cores import available_cores
    from neverreal.files import write_atomically
    from neverreal.formats import image_name
    from neverreal.model import load_generator
    from neverreal.noise import resolve_seed
    from neverreal.parallel import ordered_map
    from neverreal.png import encode_png

    chosen_seed = resolve_seed(seed)
    model = load_generator(folder, runtime, device)
    wanted = labels or model.generated_classes or model.classes  # the last, to say why not
    indices = [model.generated_index(label) for label in wanted]
    folders = {index: _class_folder(out, model.classes, index) for index in indices}

    def write(batch: tuple[int, range]) -> int:
        index, images = batch
        for number, picture in zip(images, model.draw([(index, chosen_seed, images)]), strict=True):
            path = folders[index] / image_name(chosen_seed, number)
            write_atomically(path, encode_png(picture), durable=False)
        return len(images)

    total = count * len(folders)
    batches = ((index, images) for index in folders for images in model.batches(count))
    hidden = total < 1000 or not sys.stderr.isatty()
    with click.progressbar(length=total, file=sys.stderr, hidden=hidden, show_pos=True) as progress:
        for written in ordered_map(write, batches, available_cores()):
            progress.update(written)
    images = "1 image" if count == 1 else f"{count:,} images"
    for destination in folders.values():
        click.echo(f"Wrote {images} of seed {chosen_seed} to {printable(destination)}")
    for reason in () if labels else model.manifest.why_not_generated():
        click.echo(printable(reason), err=True)


def _class_folder(out: Path, classes: Sequence[str], index: int) -> Path:
    """Made and named for the class, with a number if an earlier class has a claim to it."""
    names = [re.sub(r"[/\\\0]|^\.{0,2}$", "_", name) for name in classes]
    folder = out / names[index]
    folder.mkdir(parents=True, exist_ok=True)
    # Only the file system knows whether `A` and `a` are one folder.
    alike = (out / name for name in names[:index] if folded(name) == folded(names[index]))
    if any(other.exists() and other.samefile(folder) for other in alike):
        folder = out / f"{names[index]} (class {index + 1})"
        folder.mkdir(exist_ok=True)
    return folder
