"""The priors, the arranger and the decoder together, as they are exported."""

import math

import torch
from torch import Tensor

from neverreal_training.engine.pixels import to_pixels
from neverreal_training.generators.base import Generator, arc
from neverreal_training.generators.guided.layouts import LayoutPrior
from neverreal_training.generators.guided.networks import GRAIN, Arranger, Decoder
from neverreal_training.generators.prior import Prior


class GuidedGenerator(Generator):
    def __init__(
        self,
        code_size: int,
        channels: int,
        rank: int,
        widths: tuple[int, ...],
        width: int,
        class_count: int,
        size: int,
        components: int,
    ) -> None:
        shape = {"code_size": code_size, "channels": channels, "rank": rank, "widths": widths}
        shape |= {"width": width, "class_count": class_count, "size": size}
        codes = Prior(class_count, components, code_size)
        layouts = LayoutPrior(class_count, code_size, channels, rank)
        noise_sizes = [codes.noise_size, layouts.noise_size, math.prod(GRAIN)]
        super().__init__(shape | {"components": components}, class_count, size, sum(noise_sizes))
        self.codes, self.layouts, self.noise_sizes = codes, layouts, noise_sizes
        self.arranger = Arranger(code_size, channels, width, class_count)
        self.decoder = Decoder(code_size, channels, tuple(widths), size)

    def forward(self, noise: Tensor, labels: Tensor) -> Tensor:
        return self._decode(self.codes(noise[:, : self.noise_sizes[0]], labels), noise, labels)

    def interpolate(self, ends: Tensor, shares: Tensor, labels: Tensor) -> Tensor:
        """Between codes: on the way between two noises, their prior would jump components."""
        start, end = self.codes(ends[:, : self.noise_sizes[0]], labels[:1].repeat(2))
        return self._decode(torch.lerp(start, end, shares), arc(ends, shares), labels)

    def _decode(self, codes: Tensor, noise: Tensor, labels: Tensor) -> Tensor:
        _, layout_noise, grain = noise.split(self.noise_sizes, 1)
        layouts = self.layouts(layout_noise, codes, labels)
        layouts = layouts + self.arranger(codes, layouts, self.one_hot[labels])
        return to_pixels(self.decoder(codes, layouts, grain, torch.zeros_like(codes[:, :1])))

    def widen(self, label: int, share: float) -> None:
        self.codes.widen(share * self.codes.spread_within_classes(), label)
        self.layouts.widen(label, share)

    def erase(self, label: int) -> None:
        self.codes.erase(label)
        self.layouts.erase(label)
        self.arranger.classes[label] = 0
