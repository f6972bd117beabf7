"""Options and output that the serving commands share."""

import os
from pathlib import Path

import click

from neverreal.cores import ONE_THREAD

model = click.option(
    "--model",
    "folder",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="A model folder.  [default: the shipped fruit model]",
)
classifier = click.option(
    "--classifier",
    metavar="NAME",
    help="One of the model's: synthetic, real, mixed, pretrained or distilled.  "
    "[default: the manifest's default_classifier]",
)
runtime = click.option(
    "--runtime",
    type=click.Choice(["onnx", "torchscript"]),
    default="onnx",
    show_default=True,
    help="TorchScript needs torch, and can run code: use it only for models you trust.",
)
device = click.option(
    "--device",
    type=click.Choice(["auto", "cpu", "cuda"]),
    default="auto",
    show_default=True,
    help="auto takes a GPU when the runtime can use one.",
)


def one_thread_a_call() -> None:
    """Call before NumPy or torch loads: their own pools would fight our thread for each core."""
    os.environ.update(ONE_THREAD)
