"""The nearest photograph to an image, whatever its mirroring, brightness, blur and slight pose.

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
ROUNDS = ((2, 2), (4, 2))  # candidates, and steps of alignment to each
NUDGE = 0.02
POSE_LIMITS = (
    (-0.125, 0.125),  # across, where the image spans -1 to 1
    (-0.125, 0.125),  # down
    (-0.14, 0.14),  # turn, in radians: 8°
    (-0.08, 0.08),  # zoom
    (0.0, 1.5),  # sharpening, so that blur neither hides a copy nor passes for novelty
)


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
        barred = None
        if leaving_out is not None:
            own = torch.tensor(leaving_out, device=self.device)[:, None]
            barred = torch.cat([own, own + self.count], 1)
        pose = images.new_zeros((len(images), 1, len(POSE_LIMITS)))
        best = images.new_full((len(images),), torch.inf)
        row = torch.zeros_like(best, dtype=torch.int64)
        each = torch.arange(len(images), device=self.device)
        lowest, highest = torch.tensor(POSE_LIMITS, device=self.device).T
        nudges = F.pad(NUDGE * torch.eye(len(POSE_LIMITS), device=self.device), (0, 0, 1, 0))
        # A look-alike is enough to find the rough pose, from which the original stands out.
        for count, steps in ROUNDS:
            views = _views(images, pose + nudges)
            candidates = self._candidates(views, count, barred)
            targets = self.fine[candidates]
            view, slopes, curvature = _linearised(views)
            solver = torch.linalg.solve(curvature, slopes).mT
            poses = pose.expand(-1, candidates.shape[1], -1)
            for step in range(steps + 1):
                if step:  # Gauss-Newton, towards each candidate
                    poses = (poses + (targets - view) @ solver).clamp(lowest, highest)
                    view = _unit(_views(images, poses)).view_as(targets)
                distance, which = (targets - view).norm(dim=2).min(1)
                nearer = distance < best
                best = best.minimum(distance)
                row = candidates[each, which].where(nearer, row)
                pose = poses[each, which, None].where(nearer[:, None, None], pose)
        return best, row

    def _candidates(self, views: Tensor, count: int, barred: Tensor | None) -> Tensor:
        """By tangent distance, on thumbnails coarse enough for poses to act linearly."""
        centre, slopes, curvature = _linearised(F.avg_pool2d(views, 2))
        axes = torch.linalg.solve_triangular(torch.linalg.cholesky(curvature), slopes, upper=False)
        products = torch.cat([centre, axes], 1) @ self.coarse.T
        along = products[:, 1:].sub_(axes @ centre.mT).square_().sum(1)
        closeness = 2 * products[:, 0] + along
        available = 2 * self.count
        if barred is not None:
            closeness.scatter_(1, barred, -torch.inf)
            available -= 2
        return closeness.topk(min(count, available)).indices


def _linearised(views: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """From a view and its nudges: the view, its slope along each pose axis, and their products."""
    unit = _unit(views).unflatten(0, (-1, len(POSE_LIMITS) + 1))
    slopes = (unit[:, 1:] - unit[:, :1]) / NUDGE
    # Damped, for images that a pose does not change, such as a disc when turned.
    damping = 0.01 * torch.eye(len(POSE_LIMITS), device=views.device)
    return unit[:, :1], slopes, slopes @ slopes.mT + damping


def _middle(images: Tensor) -> Tensor:
    border = images.shape[-1] // 16
    return F.adaptive_avg_pool2d(images[..., border:-border, border:-border], THUMBNAIL)


def _views(images: Tensor, poses: Tensor) -> Tensor:
    """Thumbnails (images × poses, 3, 14, 14) for poses (images, poses, 5)."""
    side = round(images.shape[-1] * MIDDLE)
    line = (torch.arange(side, device=images.device) * 2 + 1 - side) / images.shape[-1]
    points = torch.complex(line.expand(side, side), line[:, None].expand(side, side))
    across, down, turn, zoom, sharpening = poses[..., None, None].unbind(2)
    moved = points * torch.complex(zoom, turn).exp() + torch.complex(across, down)
    grid = torch.view_as_real(moved).flatten(1, 2)
    sampled = F.grid_sample(images, grid, padding_mode="border", align_corners=False)
    small = F.avg_pool2d(sampled, side // THUMBNAIL)
    small = small.unflatten(2, (-1, THUMBNAIL)).transpose(1, 2).flatten(0, 1)
    wide = F.pad(small, (1, 1, 1, 1), mode="replicate")
    around = wide[..., :-2, 1:-1] + wide[..., 2:, 1:-1] + wide[..., 1:-1, :-2] + wide[..., 1:-1, 2:]
    return small + sharpening.reshape(-1, 1, 1, 1) * (small - around / 4)


def _unit(thumbnails: Tensor) -> Tensor:
    flat = thumbnails.flatten(1)
    # The floor keeps rounding noise in a blank image from being scaled up into a pattern.
    return F.normalize(flat - flat.mean(1, keepdim=True), eps=1.0)
