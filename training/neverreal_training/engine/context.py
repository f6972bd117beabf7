"""What training one network needs to know besides its images and its recipe."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch


@dataclass(frozen=True)
class TrainContext:
    class_count: int
    seed: int
    mirror: bool  # whether a mirrored image keeps its class
    device: torch.device
    folder: Path  # its own: checkpoints, logs and weights go here
    progress: Callable[[float], None] = lambda fraction: None
