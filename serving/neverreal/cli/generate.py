"""`neverreal generate`."""

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from neverreal.cli import options
from neverreal.terminal import printable

if TYPE_CHECKING:
    from neverreal.runtime import Device, Runtime


@click.command()
@click.argument("label")
@click.option("--count", type=click.IntRange(min=1), default=1, show_default=True)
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
    label: str,
    count: int,
    seed: int | None,
    out: Path,
    folder: Path | None,
    runtime: "Runtime",
    device: "Device",
) -> None:
    """Write fakes of one class to DIR/LABEL/*.png."""
    options.one_thread_a_call()
    from neverreal.cores import available_cores
    from neverreal.files import write_atomically
    from neverreal.formats import image_name
    from neverreal.model import load
    from neverreal.noise import resolve_seed
    from neverreal.parallel import ordered_map
    from neverreal.png import encode_png

    chosen_seed = resolve_seed(seed)
    model = load(folder, runtime, device)
    index = model.generated_index(label)
    destination = out / re.sub(r"[/\\\0]|^\.{0,2}$", "_", model.classes[index])
    destination.mkdir(parents=True, exist_ok=True)

    def write(images: range) -> int:
        for number, picture in zip(images, model.draw([(index, chosen_seed, images)]), strict=True):
            path = destination / image_name(chosen_seed, number)
            write_atomically(path, encode_png(picture), durable=False)
        return len(images)

    hidden = count < 1000 or not sys.stderr.isatty()
    with click.progressbar(length=count, file=sys.stderr, hidden=hidden, show_pos=True) as progress:
        for written in ordered_map(write, model.batches(count), available_cores()):
            progress.update(written)
    images = "1 image" if count == 1 else f"{count:,} images"
    click.echo(f"Wrote {images} of seed {chosen_seed} to {printable(destination)}")
