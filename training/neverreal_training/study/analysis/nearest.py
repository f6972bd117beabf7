"""The nearest photograph to an image, whatever its mirroring, brightness and slight pose.

Images are compared as 14×14 thumbnails of their middle, with the mean removed and scaled to unit
length: 0 is the same picture and about 1.4 an unrelated one.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from neverreal_training.data.dataset import Indices, Pixels

THUMBNAIL = 14
MIDDLE = 7 / 8  # the border is left out, because a shift or turn fills it with anything
CANDIDATES = 4
ALIGNMENT_STEPS = 3
# A pose is (across, down, turn, zoom), with the image spanning -1 to 1: up to a sixteenth of the
# side, 8° and 8%.
POSE_LIMITS = (0.125, 0.125, 0.14, 0.08)


@dataclass(frozen=True)
class Matches:
    distances: NDArray[np.float32]
    photographs: Indices
    mirrored: NDArray[np.bool_]


class PhotographIndex:
    def __init__(self, pixels: Pixels, device: torch.device) -> None:
        self.device = device
        self.count = len(pixels)
        self.step = 32 if device.type == "cpu" else 512
        small = torch.cat([_middle(batch) for batch in self._batches(pixels)])
        both_ways = torch.cat([small, small.flip(3)])
        self.fine = _unit(both_ways)
        self.coarse = _unit(F.avg_pool2d(both_ways, 2))

    def _batches(self, pixels: Pixels) -> Iterator[Tensor]:
        for start in range(0, len(pixels), self.step):
            batch = torch.tensor(pixels[start : start + self.step], device=self.device)
            batch = batch.permute(0, 3, 1, 2).float()
            yield F.adaptive_avg_pool2d(batch, 32 if batch.shape[-1] <= 32 else 64).contiguous()

    def nearest(self, pixels: Pixels, leaving_out: Indices | None = None) -> Matches:
        """`leaving_out` gives, for each image, one photograph that it may not match."""
        found = []
        for number, batch in enumerate(self._batches(pixels)):
            part = slice(number * self.step, (number + 1) * self.step)
            found.append(self._search(batch, None if leaving_out is None else leaving_out[part]))
        distances, rows = (torch.cat(parts).cpu().numpy() for parts in zip(*found, strict=True))
        return Matches(distances, rows % self.count, rows >= self.count)

    def _search(self, images: Tensor, leaving_out: Indices | None) -> tuple[Tensor, Tensor]:
        nudge = 0.04
        nudges = nudge * torch.eye(4, device=self.device)
        poses = torch.cat([torch.zeros_like(nudges[:1]), nudges, -nudges])
        views = _views(images, poses.expand(len(images), -1, -1))

        def linearised(thumbnails: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            """The thumbnail, its slope along each pose axis, and the least-squares solver."""
            unit = _unit(thumbnails).unflatten(0, (len(images), -1))
            slopes = (unit[:, 1:5] - unit[:, 5:]) / (2 * nudge)
            # Damped, for images that a pose does not change, such as a disc when turned.
            curvature = slopes @ slopes.mT + 0.02 * torch.eye(4, device=self.device)
            return unit[:, :1], slopes, curvature

        # Candidates by tangent distance, on thumbnails coarse enough for poses to act linearly.
        centre, slopes, curvature = linearised(F.avg_pool2d(views, 2))
        axes = torch.linalg.solve_triangular(torch.linalg.cholesky(curvature), slopes, upper=False)
        products = torch.cat([centre, axes], 1) @ self.coarse.T
        closeness = 2 * products[:, 0] + (products[:, 1:] - axes @ centre.mT).square().sum(1)
        available = 2 * self.count
        if leaving_out is not None:
            own = torch.tensor(leaving_out, device=self.device)[:, None]
            closeness.scatter_(1, torch.cat([own, own + self.count], 1), -torch.inf)
            available -= 2
        candidates = closeness.topk(min(CANDIDATES, available)).indices

        # Gauss-Newton steps align the image to each candidate.
        view, slopes, curvature = linearised(views)
        solver = torch.linalg.solve(curvature, slopes).mT
        targets = self.fine[candidates]
        limits = torch.tensor(POSE_LIMITS, device=self.device)
        poses = targets.new_zeros((*candidates.shape, 4))
        distances = (targets - view).norm(dim=2)
        for _ in range(ALIGNMENT_STEPS):
            poses = (poses + (targets - view) @ solver).clamp(-limits, limits)
            view = _unit(_views(images, poses)).view_as(targets)
            distances = distances.minimum((targets - view).norm(dim=2))
        distances, best = distances.min(1)
        return distances, candidates.gather(1, best[:, None])[:, 0]


def _middle(images: Tensor) -> Tensor:
    border = images.shape[-1] // 16
    return F.adaptive_avg_pool2d(images[..., border:-border, border:-border], THUMBNAIL)


def _views(images: Tensor, poses: Tensor) -> Tensor:
    """Thumbnails (images × poses, 3, 14, 14) for poses (images, poses, 4)."""
    side = round(images.shape[-1] * MIDDLE)
    line = (torch.arange(side, device=images.device) * 2 + 1 - side) / images.shape[-1]
    points = torch.complex(line.expand(side, side), line[:, None].expand(side, side))
    across, down, turn, zoom = poses[..., None, None].unbind(2)
    moved = points * torch.complex(zoom, turn).exp() + torch.complex(across, down)
    grid = torch.view_as_real(moved).flatten(1, 2)
    sampled = F.grid_sample(images, grid, padding_mode="border", align_corners=False)
    small = F.avg_pool2d(sampled, side // THUMBNAIL)
    return small.unflatten(2, (-1, THUMBNAIL)).transpose(1, 2).flatten(0, 1)


def _unit(thumbnails: Tensor) -> Tensor:
    flat = thumbnails.flatten(1)
    # The floor keeps rounding noise in a blank image from being scaled up into a pattern.
    return F.normalize(flat - flat.mean(1, keepdim=True), eps=1.0)
