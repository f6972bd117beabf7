"""Passing many images through a network that is not being trained."""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from neverreal_training.data.dataset import Pixels
from neverreal_training.engine import loop
from neverreal_training.engine.context import TrainContext
from neverreal_training.engine.pixels import on_device, to_signed
from neverreal_training.engine.weights import load_weights, save_weights

# Takes images in [-1, 1]; returns a row for each.
Network = Callable[[Tensor], Tensor]


@torch.no_grad()
def in_batches(network: Network, pixels: Pixels, device: torch.device, batch: int = 64) -> Tensor:
    """The rows, on the CPU."""
    starts = range(0, len(pixels), batch)
    batches = (to_signed(on_device(pixels[start : start + batch], device)) for start in starts)
    return torch.cat([network(images).cpu() for images in batches])


def resumably(network: Network, pixels: Pixels, path: Path, context: TrainContext) -> Tensor:
    """As `in_batches`, for a slow network: rows are kept in `path`, and never computed twice."""
    rows = [load_weights(path)[0]["rows"]] if path.exists() else []
    batch, saved_at = 64 if context.device.type == "cuda" else 8, time.monotonic()
    for start in range(sum(map(len, rows)), len(pixels), batch):
        rows.append(in_batches(network, pixels[start : start + batch], context.device))
        done = min(1.0, (start + batch) / len(pixels))
        context.progress(done)
        if done == 1 or time.monotonic() - saved_at >= loop.CHECKPOINT_SECONDS:
            rows = [torch.cat(rows)]
            save_weights(path, {"rows": rows[0]}, {})
            saved_at = time.monotonic()
    return rows[0]


def part_of(context: TrainContext, start: float, end: float) -> TrainContext:
    """For one part of a job, whose progress runs from `start` to `end` of the whole."""
    return replace(context, progress=lambda done: context.progress(start + done * (end - start)))
