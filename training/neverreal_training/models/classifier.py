"""The classifiers: our small convolutional network, or any of timm's."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from neverreal.errors import NeverrealError
from neverreal_training.data.dataset import Pixels
from neverreal_training.hardware import on_device, to_signed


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
        features = self.body(images)
        # The maximum keeps a small object from being averaged away.
        return self.head(torch.cat([features.mean((2, 3)), features.amax((2, 3)) / 4], 1))


def check_network(name: str) -> None:
    import timm

    if not timm.is_model(name):
        raise NeverrealError(
            f"timm has no network called {name!r}: give one that timm.list_models() lists, "
            "such as resnet18."
        )


class TimmNetwork(nn.Module):
    mean: Tensor
    spread: Tensor

    def __init__(self, name: str, pretrained: bool, class_count: int, size: int) -> None:
        import timm

        super().__init__()
        check_network(name)
        try:
            self.model = timm.create_model(name, pretrained=pretrained, num_classes=class_count)
        except (OSError, RuntimeError) as error:
            cause = str(error).strip().splitlines()[0]
            raise NeverrealError(f"Cannot load the network {name!r}: {cause}") from error
        config: dict = self.model.pretrained_cfg  # type: ignore[assignment]
        if config.get("fixed_input_size"):
            self.size = config["input_size"][-1]
        else:
            self.size = max(size, (config.get("min_input_size") or (64,))[-1])
        self.register_buffer("mean", torch.tensor(config["mean"]).view(-1, 1, 1) * 2 - 1)
        self.register_buffer("spread", torch.tensor(config["std"]).view(-1, 1, 1) * 2)

    def forward(self, images: Tensor) -> Tensor:
        images = F.interpolate(images, self.size, mode="bilinear")
        return self.model((images - self.mean) / self.spread)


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
