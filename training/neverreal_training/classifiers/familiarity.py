"""Whether an image is like those that a classifier learned from, by distance in feature space."""

import torch
from torch import Tensor, nn

from neverreal_training.classifiers.served_recipe import FamiliarRecipe
from neverreal_training.data.dataset import Indices

FAMILIAR_BELOW = 0.5  # the score at the threshold


class Familiarity(nn.Module):
    """Squared Mahalanobis distance under probabilistic PCA. It keeps no image's own features."""

    centre: Tensor
    scale: Tensor
    axes: Tensor
    threshold: Tensor

    def __init__(self, centre: Tensor, scale: Tensor, axes: Tensor, threshold: Tensor) -> None:
        super().__init__()
        self.register_buffer("centre", centre.float())
        self.register_buffer("scale", scale.float())
        self.register_buffer("axes", axes.float().contiguous())
        self.register_buffer("threshold", threshold.float())

    def distance(self, features: Tensor) -> Tensor:
        scaled = (features - self.centre) * self.scale
        along = scaled @ self.axes
        return ((scaled * scaled).sum(1) - (along * along).sum(1)).relu()

    def forward(self, features: Tensor) -> Tensor:
        """A column in [0, 1), which passes `FAMILIAR_BELOW` at the threshold."""
        distance = self.distance(features)[:, None]
        return distance / (distance + self.threshold)


def fit_familiarity(features: Tensor, folds: Indices, recipe: FamiliarRecipe) -> Familiarity:
    """The threshold comes from each fold's distances to the others."""
    held_out = [torch.from_numpy(folds == fold) for fold in sorted(set(folds.tolist()))]
    distances = [_gaussian(features[~h], recipe.components).distance(features[h]) for h in held_out]
    fitted = _gaussian(features, recipe.components)
    limit = recipe.margin * torch.cat(distances).quantile(recipe.quantile)
    fitted.threshold.fill_(limit.clamp(min=1e-3))
    return fitted


def _gaussian(features: Tensor, components: int) -> Familiarity:
    features = features.double()
    count, width = features.shape
    centre, variances = features.mean(0), features.var(0, correction=0)
    scale = (variances + 0.05 * variances.mean() + 1e-8).rsqrt()
    _, singular, axes = torch.linalg.svd((features - centre) * scale, full_matrices=False)
    spread = singular.square() / count
    # Far fewer axes than images, or they would span the images themselves.
    kept = max(1, min(components, count // 4, width // 2))
    rest = (spread[kept:].sum() / (width - kept)).clamp(min=1e-3)
    forgiven = (1 - rest / spread[:kept]).clamp(min=0).sqrt()
    return Familiarity(centre, scale * rest.rsqrt(), axes[:kept].T * forgiven, torch.ones(()))
