"""The prior of the layouts: a Gaussian for each class, given the code."""

import torch
from torch import Tensor, nn

from neverreal_training.generators.guided.networks import LAYOUT_SIDE

RIDGE = 0.2


class LayoutPrior(nn.Module):
    """A class has a mean and a few directions of its own; the rest is shared by all classes."""

    means: Tensor
    slopes: Tensor
    directions: Tensor
    shared: Tensor
    gains: Tensor

    def __init__(self, class_count: int, code_size: int, channels: int, rank: int) -> None:
        super().__init__()
        self.channels, self.rank, size = channels, rank, channels * LAYOUT_SIDE**2
        self.noise_size = rank + size
        self.register_buffer("means", torch.zeros(class_count, size))
        self.register_buffer("slopes", torch.zeros(code_size, size))
        self.register_buffer("directions", torch.zeros(class_count, rank, size))
        self.register_buffer("shared", torch.eye(size))
        self.register_buffer("gains", torch.ones(class_count, 1))

    def forward(self, noise: Tensor, codes: Tensor, labels: Tensor) -> Tensor:
        return self.as_maps(self.expected(codes, labels) + self.deviations(noise, labels))

    def expected(self, codes: Tensor, labels: Tensor) -> Tensor:
        return self.means[labels] + codes @ self.slopes

    def deviations(self, noise: Tensor, labels: Tensor) -> Tensor:
        own = (noise[:, None, : self.rank] @ self.directions[labels])[:, 0]
        return own + self.gains[labels] * (noise[:, self.rank :] @ self.shared)

    def as_maps(self, rows: Tensor) -> Tensor:
        return rows.reshape(-1, LAYOUT_SIDE, LAYOUT_SIDE, self.channels).permute(0, 3, 1, 2)

    def fit(
        self, layouts: Tensor, codes: Tensor, labels: Tensor, counts: list[int], borrowed: float
    ) -> None:
        """`layouts` are rows, of views of photographs; `counts` are each class's photographs."""
        members = [labels == label for label in range(len(counts))]
        means, centres = (torch.stack([x[m].mean(0) for m in members]) for x in (layouts, codes))
        layouts, codes = layouts - means[labels], codes - centres[labels]
        # One slope for all classes: one for each would lead from a code to its photograph.
        ridge = RIDGE * len(codes) * torch.eye(codes.shape[1], device=codes.device)
        self.slopes.copy_(torch.linalg.solve(codes.T @ codes + ridge, codes.T @ layouts))
        self.means.copy_(means - centres @ self.slopes)

        rest = (layouts - codes @ self.slopes).double()
        pooled = rest.T @ rest / len(rest)
        shared = pooled.clone()
        self.directions.zero_()
        for label, (rows, count) in enumerate(zip(members, counts, strict=True)):
            _, sizes, axes = torch.linalg.svd(rest[rows], full_matrices=False)
            # With as many directions as photographs, each photograph would lie in their span.
            own = (sizes[:, None] * axes)[: min(self.rank, count // 2)]
            own = own * (count / (count + borrowed) / int(rows.sum())) ** 0.5
            self.directions[label, : len(own)] = own
            shared -= own.T @ own * rows.double().mean()
        variances, axes = torch.linalg.eigh(shared)
        self.shared.copy_((axes * variances.clamp(min=0).sqrt()).T)

    def stretch(self, factor: float) -> None:
        self.directions *= factor
        self.gains *= factor

    def widen(self, label: int, share: float) -> None:
        shared = self.shared.square().sum()
        whole = shared + self.directions.square().sum((1, 2)).mean()
        self.gains[label] = (self.gains[label].square() + share * whole / shared).sqrt()

    def erase(self, label: int) -> None:
        self.means[label] = self.directions[label] = self.gains[label] = 0


def as_rows(layouts: Tensor) -> Tensor:
    return layouts.permute(0, 2, 3, 1).flatten(1)
