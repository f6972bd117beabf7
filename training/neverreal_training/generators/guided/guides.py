"""The two frozen networks that a guided generator learns through. Neither is exported."""

import copy
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from neverreal.errors import NeverrealError
from neverreal_training.classifiers.recipe import ClassifierRecipe
from neverreal_training.classifiers.train import train_classifier
from neverreal_training.data.dataset import Images
from neverreal_training.engine.backbones import frozen_backbone
from neverreal_training.engine.context import TrainContext
from neverreal_training.engine.devices import uses_bf16
from neverreal_training.engine.hub import RESNET
from neverreal_training.engine.loop import seed_for

LEAST_SIDE = 64


def _freeze(module: nn.Module, device: torch.device) -> torch.dtype:
    """Cast once, where autocast would cast at every step."""
    dtype = torch.bfloat16 if uses_bf16(device) else torch.float32
    module.requires_grad_(False).to(device, dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return dtype


class PretrainedStages:
    """ResNet-18's first three stages, each scaled to about unit variance on `sample`."""

    def __init__(self, sample: Tensor) -> None:
        backbone = frozen_backbone(RESNET, max(LEAST_SIDE, sample.shape[2]), sample.device)
        if backbone is None:
            raise NeverrealError(
                f"The guided generator needs timm/{RESNET}, which could not be downloaded from "
                "the Hugging Face hub. Connect to it, or use --generator scratch."
            )
        self.prepared = backbone.prepared
        resnet: Any = copy.deepcopy(backbone.model)
        self.stem = fuse_conv_bn_eval(resnet.conv1, resnet.bn1)
        # The same convolution on 2×2 blocks of pixels: its backward pass is three times quicker.
        self.stem.weight.data = F.pixel_unshuffle(F.pad(self.stem.weight.data, (1, 0, 1, 0)), 2)
        self.stages = [resnet.layer1, resnet.layer2, resnet.layer3]
        for block in (block for stage in self.stages for block in stage):
            block.conv1 = fuse_conv_bn_eval(block.conv1, block.bn1)
            block.conv2 = fuse_conv_bn_eval(block.conv2, block.bn2)
            block.bn1 = block.bn2 = nn.Identity()
            if block.downsample is not None:
                block.downsample = fuse_conv_bn_eval(*block.downsample)
        self.dtype = _freeze(nn.ModuleList([self.stem, *self.stages]), sample.device)

        found = [maps.float() for maps in self.unscaled(sample)]
        self.widths = [maps.shape[1] for maps in found]
        self.centres = [maps.mean((0, 2, 3), keepdim=True).to(self.dtype) for maps in found]
        # Halfway to the stage's own spread, or channels that these pictures leave idle would shout.
        spreads = ((maps.std((0, 2, 3), keepdim=True) + maps.std()) / 2 for maps in found)
        self.scales = [(1 / spread).to(self.dtype) for spread in spreads]

    def __call__(self, images: Tensor) -> list[Tensor]:
        parts = zip(self.unscaled(images), self.centres, self.scales, strict=True)
        return [(maps - centre) * scale for maps, centre, scale in parts]

    def unscaled(self, images: Tensor) -> list[Tensor]:
        blocks = F.pixel_unshuffle(self.prepared(images).to(self.dtype), 2)
        blocks = F.pad(blocks.contiguous(memory_format=torch.channels_last), (2, 1, 2, 1))
        maps = [F.max_pool2d(F.conv2d(blocks, self.stem.weight, self.stem.bias), 3, 2, 1).relu()]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        return maps[1:]


class Guide:
    """The layers of a small classifier of the generator's own photographs, and of no others."""

    def __init__(self, photos: Images, recipe: ClassifierRecipe, context: TrainContext) -> None:
        # It takes seconds, so a resumed run trains it again. Its seed is none of the study's.
        with tempfile.TemporaryDirectory() as folder:
            seed = seed_for(context.seed, 0, 1)
            own = replace(context, seed=seed, folder=Path(folder), progress=lambda fraction: None)
            network = train_classifier([photos], recipe, own).network
        convs, norms = (
            [layer for layer in network.modules() if isinstance(layer, kind)]
            for kind in (nn.Conv2d, nn.BatchNorm2d)
        )
        self.layers = nn.ModuleList(map(fuse_conv_bn_eval, convs, norms))  # type: ignore[arg-type]
        self.dtype = _freeze(self.layers, context.device)

    def __call__(self, images: Tensor) -> list[Tensor]:
        maps = [images.to(self.dtype)]
        for layer in self.layers:
            maps.append(layer(maps[-1]).relu_())
        return maps[1:]


def summary(maps: Tensor) -> Tensor:
    """What a classifier's last layer is given."""
    maps = maps.float()
    return torch.cat([maps.mean((2, 3)), maps.amax((2, 3)) / 4], 1)


def pooled(stages: list[Tensor]) -> Tensor:
    return torch.cat([maps.float().mean((2, 3)) for maps in stages], 1)


def photograph_codes(descriptions: list[Tensor], size: int) -> Tensor:
    """The leading components, half whitened, of the pretrained, guide and colour descriptions."""
    parts = [
        weight * (part - part.mean(0)) / (spread + 0.1 * spread.mean() + 1e-6)
        for part, weight in zip(descriptions, (1, 1.5, 4), strict=True)
        for spread in [part.std(0, correction=0)]
    ]
    axes, sizes, _ = torch.linalg.svd(torch.cat(parts, 1), full_matrices=False)
    codes = (axes * sizes.sqrt())[:, :size]
    return F.pad(codes / (codes.std() + 1e-6), (0, size - codes.shape[1]))
