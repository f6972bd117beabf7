"""Tensors on disk: safetensors with a JSON note, never a pickle."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor

from neverreal.errors import NeverrealError
from neverreal.files import write_atomically


def save_weights(path: Path, tensors: Mapping[str, Tensor], note: Mapping[str, Any]) -> None:
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    write_atomically(path, safetensors.torch.save(plain, {"note": json.dumps(note)}))


def load_weights(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    try:
        with safetensors.safe_open(path, "pt") as file:
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            return tensors, json.loads(file.metadata()["note"])
    except safetensors.SafetensorError as error:
        raise NeverrealError(
            f"{path} is damaged ({error}): delete its folder to redo it."
        ) from error
