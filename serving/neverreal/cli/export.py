"""`neverreal export`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from neverreal.cli import options
from neverreal.terminal import printable

if TYPE_CHECKING:
    from neverreal.runtime import Device, Runtime


@click.command()
@click.argument("model", required=False, type=click.Path(path_type=Path))
@click.option(
    "--out", required=True, type=click.Path(file_okay=False, path_type=Path), metavar="DIR"
)
@options.model
@options.runtime
@options.device
def export(
    model: Path | None, folder: Path | None, out: Path, runtime: "Runtime", device: "Device"
) -> None:
    """Write .mar archives for your own TorchServe.

    MODEL is a model folder, by default the shipped fruit model.
    """
    from neverreal.bundle import open_bundle
    from neverreal.torchserve.archives import REQUIREMENTS, write_archive

    bundle = open_bundle(model or folder)
    for name in ("generate", "classify"):
        path = write_archive(bundle, name, out, runtime, device)
        click.echo(f"Wrote {printable(path)}, which answers at /predictions/{name}")
    for reason in bundle.manifest.why_not_generated():
        click.echo(printable(reason), err=True)
    click.echo(f"TorchServe's Python must be 3.11 or later, with: {' '.join(REQUIREMENTS)}")
