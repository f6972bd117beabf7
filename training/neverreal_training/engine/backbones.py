"""timm's networks: the one place that loads them and prepares their input."""

from functools import cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from neverreal.errors import NeverrealError
from neverreal_training.engine.hub import BACKBONES, weights_file


class TimmNetwork(nn.Module):
    """Takes images in [-1, 1] of any size. With no `outputs` it gives pooled features."""

    mean: Tensor
    std: Tensor

    def __init__(self, name: str, pretrained: bool, outputs: int, size: int | None = None) -> None:
        """`size` is the side that images are resized to; by default, the least that it takes."""
        import timm

        super().__init__()
        if not timm.is_model(name):
            raise NeverrealError(
                f"timm has no network called {name!r}: give one that timm.list_models() lists, "
                "such as resnet18."
            )
        try:
            published = timm.get_pretrained_cfg(name) or timm.models.PretrainedCfg()
            options: dict[str, Any] = {}
            if size and published.fixed_input_size:
                options["img_size"] = size
            if pretrained and name in BACKBONES and (file := weights_file(name)):
                options["pretrained_cfg_overlay"] = {"file": file}
            self.model: Any = timm.create_model(name, pretrained, num_classes=outputs, **options)
        except (OSError, RuntimeError) as error:
            cause = str(error).strip().splitlines()[0]
            raise NeverrealError(f"Cannot load the network {name!r}: {cause}") from error
        config = timm.data.resolve_model_data_config(self.model)
        self.name, self.licence = name, BACKBONES.get(name) or published.license or "unknown"
        self.size = size or (config["input_size"][-1] if published.fixed_input_size else None)
        self.least_size = (published.min_input_size or (64,))[-1]
        self.register_buffer("mean", torch.tensor(config["mean"]).view(-1, 1, 1) * 2 - 1)
        self.register_buffer("std", torch.tensor(config["std"]).view(-1, 1, 1) * 2)

    def prepared(self, images: Tensor) -> Tensor:
        """Resized and normalised for `model`."""
        given = images.shape[-1]
        size = self.size or max(given, self.least_size)
        if size != given:
            images = F.interpolate(images, size, mode="bilinear", antialias=bool(size < given))
        return (images - self.mean) / self.std

    def forward(self, images: Tensor) -> Tensor:
        return self.model(self.prepared(images))


@cache
def frozen_backbone(name: str, size: int, device: torch.device) -> TimmNetwork | None:
    """One of `BACKBONES`, shared by its callers. None when its weights cannot be had."""
    if weights_file(name) is None:
        return None
    with torch.random.fork_rng(devices=[]):  # or a job's numbers would depend on the cache
        network = TimmNetwork(name, True, 0, size)
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return network.eval().requires_grad_(False)
