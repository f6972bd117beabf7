"""How far a reconstruction is from its photograph."""

from torch import Tensor


def reconstruction_loss(rebuilt: Tensor, photos: Tensor) -> Tensor:
    error = rebuilt - photos
    edges = error.diff(dim=2).abs().mean() + error.diff(dim=3).abs().mean()
    return error.abs().mean() + edges
