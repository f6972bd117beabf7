"""A finished generator: stored, loaded, and drawn from."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from neverreal_training.data.dataset import Images, Pixels
from neverreal_training.models.generator import Generator
from neverreal_training.weights import load_weights, save_weights

WEIGHTS = "generator.safetensors"


@dataclass(frozen=True)
class TrainedGenerator:
    module: Generator
    shape: dict[str, Any]  # the arguments that build `module`
    warnings: tuple[str, ...] = ()  # "{0}", "{1}", … stand for the class names

    @classmethod
    def load(cls, folder: Path, device: torch.device) -> "TrainedGenerator":
        tensors, note = load_weights(folder / WEIGHTS)
        module = Generator(**note["shape"])
        module.load_state_dict(tensors)
        module.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        return cls(module.eval(), note["shape"], tuple(note["warnings"]))

    def save(self, folder: Path) -> None:
        note = {"shape": self.shape, "warnings": self.warnings}
        save_weights(folder / WEIGHTS, self.module.state_dict(), note)

    def warnings_for(self, classes: Sequence[str]) -> list[str]:
        return [warning.format(*classes) for warning in self.warnings]

    @torch.no_grad()
    def draw(self, per_class: int, seed: int) -> Images:
        """Fakes, class after class; each is a group of its own."""
        labels = torch.arange(self.module.class_count).repeat_interleave(per_class)
        noise, device = self._noise(len(labels), seed), self.module.one_hot.device
        size, batch = self.shape["size"], 512 if device.type == "cuda" else 32
        pixels = torch.empty(len(labels), size, size, 3, dtype=torch.uint8)
        for start in range(0, len(labels), batch):
            rows = slice(start, start + batch)
            pixels[rows] = self.module(noise[rows], labels[rows].to(device))
        return Images(pixels.numpy(), labels.numpy(), np.arange(len(labels)))

    @torch.no_grad()
    def walk(self, label: int, frames: int, seed: int) -> Pixels:
        """Frames along the straight line between two latents of one class."""
        noise = self._noise(2, seed)
        labels = torch.full((max(2, frames),), label, device=noise.device)
        start, end = self.module.prior(noise, labels[:2])
        shares = torch.linspace(0, 1, frames, device=noise.device)[:, None]
        pixels = self.module.decode(torch.lerp(start, end, shares), labels[:frames])
        return pixels.contiguous().cpu().numpy()

    def _noise(self, count: int, seed: int) -> torch.Tensor:
        shape = (count, self.module.prior.noise_size)
        noise = np.random.default_rng(seed).standard_normal(shape, np.float32)
        return torch.from_numpy(noise).to(self.module.one_hot.device)
