"""Pretrained features, for the image metrics and the linear probe. No arm ever sees them."""

import io
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional as F

from neverreal.files import write_atomically
from neverreal_training.data.dataset import Dataset, Pixels
from neverreal_training.study.analysis.runs import scored_images
from neverreal_training.study.results import FEATURE_NETWORK, FEATURE_SIDE, Split

QUICK_SIDE = 32
CONNECT_SECONDS = 5

Vectors = NDArray[np.float32]


@dataclass(frozen=True)
class Features:
    side: int  # images were resized to this for the network
    train: Vectors
    scored: Vectors

    def save(self, path: Path) -> None:
        content = io.BytesIO()
        np.savez(content, **vars(self))
        write_atomically(path, content.getvalue())

    @classmethod
    def load(cls, path: Path) -> "Features":
        with np.load(path) as stored:
            return cls(int(stored["side"]), stored["train"], stored["scored"])


def describe_photographs(
    dataset: Dataset,
    split: Split,
    device: torch.device,
    quick: bool = False,
) -> Features | None:
    side = QUICK_SIDE if quick else FEATURE_SIDE
    train = describe(dataset.train.pixels, side, device)
    scored = describe(scored_images(dataset, split).pixels, side, device)
    if train is None or scored is None:
        return None
    return Features(side, train, scored)


@torch.inference_mode()
def describe(pixels: Pixels, side: int, device: torch.device) -> Vectors | None:
    """One row per image, or None when the network's weights cannot be had."""
    weights = _weights()
    if weights is None:
        return None
    network = _network(weights, device)
    mean, spread = (
        255 * torch.tensor(values, device=device).view(3, 1, 1)
        for values in ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))  # ImageNet's
    )
    step = 16 if device.type == "cpu" else 256
    rows = []
    for start in range(0, len(pixels), step):
        batch = torch.tensor(pixels[start : start + step], device=device).permute(0, 3, 1, 2)
        batch = (batch - mean) / spread
        shrinks = side < batch.shape[-1]
        rows.append(network(F.interpolate(batch, side, mode="bilinear", antialias=shrinks)))
    return torch.cat(rows).float().cpu().numpy()


@cache
def _weights() -> str | None:
    import huggingface_hub as hub

    source = (f"timm/{FEATURE_NETWORK}", "model.safetensors")
    cached = hub.try_to_load_from_cache(*source)
    if isinstance(cached, str):
        return cached
    try:
        # The download retries for minutes on a dead network; this fails in seconds.
        hub.get_hf_file_metadata(hub.hf_hub_url(*source), timeout=CONNECT_SECONDS)
        return hub.hf_hub_download(*source)
    except Exception:  # the hub's HTTP library, and so its errors, differ between releases
        return None


@cache
def _network(weights: str, device: torch.device) -> torch.nn.Module:
    import timm
    from safetensors.torch import load_file

    # Built without values, so that loading it leaves the caller's random state alone.
    with torch.device("meta"):
        network = timm.create_model(FEATURE_NETWORK)
    network.load_state_dict(load_file(weights), assign=True)
    network.fc = torch.nn.Identity()
    return network.eval().to(device).to(memory_format=torch.channels_last)
