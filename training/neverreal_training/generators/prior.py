"""Where latents come from: a Gaussian mixture for each class, driven by standard normal noise."""

import torch
from torch import Tensor, nn


class Prior(nn.Module):
    """Standard normal until it is fitted."""

    thresholds: Tensor
    means: Tensor
    factors: Tensor

    def __init__(self, class_count: int, components: int, latent_size: int) -> None:
        super().__init__()
        self.noise_size = latent_size + 1
        shape = (class_count, components)
        # Normal quantiles of the cumulative weights: the first noise value picks the component.
        self.register_buffer("thresholds", torch.full(shape, torch.finfo(torch.float32).max))
        self.register_buffer("means", torch.zeros(*shape, latent_size))
        self.register_buffer("factors", torch.eye(latent_size).flatten().repeat(*shape, 1))

    def forward(self, noise: Tensor, labels: Tensor) -> Tensor:
        component = (noise[:, :1] > self.thresholds[labels]).sum(1)
        index = labels * self.means.shape[1] + component
        size = self.noise_size - 1
        factors = self.factors.flatten(0, 1)[index].reshape(-1, size, size)
        spread = (factors * noise[:, None, 1:]).sum(2)
        return self.means.flatten(0, 1)[index] + spread

    def sample(self, labels: Tensor) -> Tensor:
        return self(torch.randn(len(labels), self.noise_size, device=labels.device), labels)

    def set_class(self, label: int, weights: Tensor, means: Tensor, covariances: Tensor) -> None:
        count = len(weights)
        self.thresholds[label] = torch.finfo(torch.float32).max
        self.thresholds[label, : count - 1] = torch.special.ndtri(weights.cumsum(0)[:-1])
        self.means[label, count:] = 0
        self.factors[label, count:] = torch.eye(means.shape[1]).flatten()
        self.means[label, :count] = means
        self.factors[label, :count] = torch.linalg.cholesky(covariances).flatten(1)

    def spread_within_classes(self) -> Tensor:
        """The covariance of a class's latents, averaged over the classes."""
        weights = self._weights()[..., None]
        offsets = self.means - (weights * self.means).sum(1, keepdim=True)
        moments = self._covariances() + offsets[..., None] * offsets[..., None, :]
        return (weights[..., None] * moments).sum(1).mean(0)

    def widen(self, covariance: Tensor, labels: int | slice = slice(None)) -> None:
        wider = torch.linalg.cholesky(self._covariances()[labels] + covariance)
        self.factors[labels] = wider.flatten(-2).float()

    def merge_light_components(self, label: int, least: float) -> None:
        """Each that weighs under `least` joins its nearest; the class keeps its mean and spread."""
        used = self._weights()[label] > 0
        weights, means = self._weights()[label, used], self.means[label, used].double()
        covariances = self._covariances()[label, used]
        while len(weights) > 1 and weights.min() < least:
            pair = torch.cdist(means[weights.argmin(), None], means)[0].argsort(stable=True)[:2]
            rest = ~torch.isin(torch.arange(len(weights), device=pair.device), pair)
            shares = weights[pair] / weights[pair].sum()
            mean = shares @ means[pair]
            offsets = means[pair] - mean
            covariance = (shares[:, None, None] * covariances[pair]).sum(0)
            covariance += offsets.T * shares @ offsets
            weights = torch.cat([weights[rest], weights[pair].sum()[None]])
            means = torch.cat([means[rest], mean[None]])
            covariances = torch.cat([covariances[rest], covariance[None]])
            self.set_class(label, weights, means, covariances)

    def erase(self, label: int) -> None:
        self.thresholds[label] = torch.finfo(torch.float32).max
        self.means[label] = self.factors[label] = 0

    def _weights(self) -> Tensor:
        reached = torch.special.ndtr(self.thresholds.double())
        return reached.diff(prepend=torch.zeros_like(reached[:, :1]))

    def _covariances(self) -> Tensor:
        factors = self.factors.double().unflatten(2, (self.noise_size - 1, -1))
        return factors @ factors.mT
