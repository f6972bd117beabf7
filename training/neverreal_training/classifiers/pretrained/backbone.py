"""Features from several depths of any of timm's pretrained networks."""

import inspect
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from neverreal.errors import NeverrealError
from neverreal_training.classifiers.served_recipe import PretrainedRecipe
from neverreal_training.engine.backbones import TimmNetwork


class Resize(nn.Module):
    """Antialiased bicubic resizing as two matrix products, which every runtime computes alike."""

    weights: Tensor

    def __init__(self, given: int, wanted: int) -> None:
        super().__init__()
        lines = torch.eye(given)[None, None]
        weights = F.interpolate(lines, (given, wanted), mode="bicubic", antialias=True)
        self.register_buffer("weights", weights[0, 0])
        self.needed = given != wanted

    def forward(self, images: Tensor) -> Tensor:
        if not self.needed:
            return images
        with torch.autocast(images.device.type, enabled=False):
            return (self.weights.T @ (images @ self.weights)).clamp(-1, 1)


class Backbone(nn.Module):
    """Images in [-1, 1], of side `given`, to blocks of pooled features side by side.

    The first two blocks are the network's own summary and the mean of its last feature map.
    """

    def __init__(self, recipe: PretrainedRecipe, given: int) -> None:
        super().__init__()
        with torch.random.fork_rng(devices=[]):
            self.network = TimmNetwork(recipe.network, True, 0, recipe.side)
        self.given, self.resize = given, Resize(given, recipe.side)
        self.eval().requires_grad_(False)
        try:
            self.options = _stages(self.network.model, recipe)
            blocks, _ = self._blocks(torch.zeros(1, 3, given, given))
        except Exception as error:  # timm's models assert, and raise whatever they like
            cause = str(error).strip().partition("\n")[0]
            raise NeverrealError(
                f"The network {recipe.network} gives no features at {recipe.side} pixels "
                f"({cause}): give another --network."
            ) from error
        self.widths = [block.shape[1] for block in blocks]
        self.width, self.summary_width = sum(self.widths), sum(self.widths[:2])

    def forward(self, images: Tensor) -> Tensor:
        return self.with_map(images)[0]

    def with_map(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The features, and the last feature map."""
        blocks, last = self._blocks(images)
        return torch.cat(blocks, 1), last

    def _blocks(self, images: Tensor) -> tuple[list[Tensor], Tensor]:
        model = self.network.model
        images = (self.resize(images) - self.network.mean) / self.network.std
        if self.options is None:
            final = model.forward_features(images)
            stages = [final]
        else:
            final, stages = model.forward_intermediates(images, **self.options)
        blocks = [model.forward_head(final, pre_logits=True).float()]
        maps = []
        for stage in reversed(stages):
            grid, tokens = stage if isinstance(stage, tuple) else (stage, None)
            maps.append(grid.float())
            mean = maps[-1].mean((2, 3), keepdim=True)
            spread = ((maps[-1] - mean) ** 2).mean((2, 3)).sqrt()
            blocks += [mean.flatten(1), spread]
            if tokens is not None and len(maps) > 1:  # the last class token is the summary
                blocks.append(tokens[:, 0].float())
        return blocks, maps[0]


def _stages(model: Any, recipe: PretrainedRecipe) -> dict[str, Any] | None:
    """What to ask `forward_intermediates` for: stages spread over the last three quarters."""
    if not hasattr(model, "forward_intermediates"):
        return None
    last = (recipe.depth or len(model.feature_info)) - 1
    if recipe.depth:
        model.prune_intermediate_layers([last], prune_head=False)
    indices = np.linspace(last, last / 4, recipe.stages).round().astype(int)
    options: dict[str, Any] = {"indices": np.unique(indices).tolist(), "norm": True}
    takes = inspect.signature(model.forward_intermediates).parameters
    prefix_tokens: int = getattr(model, "num_prefix_tokens", 0)
    if "return_prefix_tokens" in takes and prefix_tokens:
        options["return_prefix_tokens"] = True
    return options
