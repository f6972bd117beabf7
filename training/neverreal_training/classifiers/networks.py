"""The classifiers: our small convolutional network, or any of timm's."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from neverreal_training.classifiers.recipe import ClassifierRecipe
from neverreal_training.data.dataset import Pixels
from neverreal_training.engine.backbones import TimmNetwork
from neverreal_training.engine.pixels import on_device, to_signed


class SmallNetwork(nn.Module):
    def __init__(self, layers: Sequence[Sequence[int]], class_count: int) -> None:
        super().__init__()
        self.body = nn.Sequential()
        inputs = 3
        for width, stride in layers:
            conv = nn.Conv2d(inputs, width, 4 if inputs == 3 else 3, stride, 1, bias=False)
            self.body.extend([conv, nn.BatchNorm2d(width), nn.ReLU(inplace=True)])
            inputs = width
        self.head = nn.Linear(2 * inputs, class_count)

    def forward(self, images: Tensor) -> Tensor:
        return self.logits(self.body(images))

    def logits(self, features: Tensor) -> Tensor:
        """From the output of `body`."""
        # The maximum keeps a small object from being averaged away.
        return self.head(torch.cat([features.mean((2, 3)), features.amax((2, 3)) / 4], 1))


def build_network(recipe: ClassifierRecipe, outputs: int) -> nn.Module:
    if recipe.network is None:
        return SmallNetwork(recipe.layers, outputs)
    return TimmNetwork(recipe.network, recipe.pretrained, outputs, recipe.input_size)


class Classifier(nn.Module):
    """Pixels in, probabilities out, as it is exported."""

    def __init__(self, network: nn.Module, class_count: int) -> None:
        """The network may have one output past the classes, for "none of them"."""
        super().__init__()
        self.network, self.class_count = network, class_count

    def forward(self, pixels: Tensor) -> Tensor:
        logits = self.network(to_signed(pixels))
        among_classes = logits[:, : self.class_count].softmax(1)
        return torch.cat([among_classes, logits.softmax(1)[:, self.class_count :]], 1)

    @torch.no_grad()
    def probabilities(self, pixels: Pixels) -> NDArray[np.float32]:
        device = next(self.parameters()).device
        batches = on_device(pixels, device).split(512 if device.type == "cuda" else 64)
        return torch.cat([self(batch) for batch in batches])[:, : self.class_count].cpu().numpy()
