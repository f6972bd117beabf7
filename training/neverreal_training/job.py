"""What a training run needs to know besides its images and its recipe."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch


@dataclass(frozen=True)
class Job:
    class_count: int
    seed: int
    mirror: bool  # whether a mirrored image keeps its class
    device: torch.device
    folder: Path  # this job's own: checkpoints, logs and weights go here
    progress: Callable[[float], None] = lambda fraction: None
