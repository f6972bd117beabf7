"""A prior and a network together: noise and labels in, pixels out, as it is exported."""

import torch
from torch import Tensor

from neverreal_training.engine.pixels import to_pixels
from neverreal_training.generators.base import Generator
from neverreal_training.generators.layers import ConditionalBatchNorm, measure_norms
from neverreal_training.generators.prior import Prior
from neverreal_training.generators.scratch.compact import CompactGenerator
from neverreal_training.generators.scratch.reference import ReferenceGenerator

NETWORKS: dict[str, type[CompactGenerator | ReferenceGenerator]] = {
    "compact": CompactGenerator,
    "reference": ReferenceGenerator,
}


class ScratchGenerator(Generator):
    def __init__(
        self,
        networks: str,
        latent_size: int,
        widths: tuple[int, ...],
        class_count: int,
        size: int,
        components: int,
    ) -> None:
        shape = {"networks": networks, "latent_size": latent_size, "widths": widths}
        shape |= {"class_count": class_count, "size": size, "components": components}
        prior = Prior(class_count, components, latent_size)
        super().__init__(shape, class_count, size, prior.noise_size)
        self.prior = prior
        self.network = NETWORKS[networks](latent_size, tuple(widths), class_count, size)

    def forward(self, noise: Tensor, labels: Tensor) -> Tensor:
        return self.decode(self.prior(noise, labels), labels)

    def interpolate(self, ends: Tensor, shares: Tensor, labels: Tensor) -> Tensor:
        """Between latents: on the way between two noises, the prior would jump components."""
        start, end = self.prior(ends, labels[:1].repeat(2))
        return self.decode(torch.lerp(start, end, shares), labels)

    def widen(self, label: int, share: float) -> None:
        self.prior.widen(share * self.prior.spread_within_classes(), label)

    def erase(self, label: int) -> None:
        self.prior.erase(label)
        for layer in self.modules():
            if isinstance(layer, ConditionalBatchNorm):
                layer.scale[label] = layer.shift[label] = 0
        if isinstance(self.network, CompactGenerator):
            self.network.stem.weight[:, label - self.class_count] = 0

    def decode(self, latents: Tensor, labels: Tensor) -> Tensor:
        return to_pixels(self.network(latents, self.one_hot[labels]))

    def calibrate(self, batches: int) -> None:
        """Measure the batch norm statistics of these weights on this prior."""
        labels = torch.arange(self.class_count, device=self.one_hot.device)
        labels = labels.repeat(-(-128 // self.class_count))
        measure_norms(self, lambda: self.decode(self.prior.sample(labels), labels), batches)
