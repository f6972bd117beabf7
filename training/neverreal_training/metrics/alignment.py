"""The photographs nearest to an image after any turn, mirroring, zoom or crop.

The disc in the middle of an image is compared with a disc of the photograph, without brightness,
contrast and the slowest shading: 0 is the same picture and about 1.4 an unrelated one.
"""

from functools import cache

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from neverreal_training.data.dataset import Indices, Pixels

RADIUS = 0.9  # of the disc, where the image spans -1 to 1
COARSE, FINE = 8, 20  # points across the disc, for finding candidates and for measuring them
TURNS = 24
CROPS = ((1.2, 1), (1.0, 3), (0.83, 3), (0.69, 5), (0.57, 7))  # share of the side, places across
CANDIDATES = 4
STEPS = (0.06, 0.06, 0.03, 0.015)
CHUNK = 32
MOST_SWEPT_WHOLE = 200  # photographs


class AlignedIndex:
    """A pose is a row: across, down, log of the zoom, turn, and 1 or -1 for mirroring."""

    def __init__(self, pixels: Pixels) -> None:
        self.photographs = _shrunk(pixels)
        self.crops = _crops()
        self.turns = torch.tensor(
            [(0, 0, 0, 2 * np.pi * n / TURNS, side) for side in (1, -1) for n in range(TURNS)]
        )
        sweeps = [(self.turns, self.crops)]
        if len(pixels) > MOST_SWEPT_WHOLE:  # every turn of every crop takes six times as long
            centred = self.crops[:, :2].abs().sum(1) == 0
            upright = self.turns[self.turns[:, 3].cos() > 0.95]
            sweeps = [(self.turns, self.crops[centred]), (upright, self.crops[~centred])]
        self.sweeps = [(turns, crops, _coarse(self.photographs, crops)) for turns, crops in sweeps]

    def nearest(
        self, pixels: Pixels, leaving_out: Indices | None = None
    ) -> tuple[NDArray[np.float32], Indices]:
        """For each image, the distances and numbers of a few photographs, the nearest first."""
        found = []
        for start in range(0, len(pixels), CHUNK):
            images = _shrunk(pixels[start : start + CHUNK])
            barred = None if leaving_out is None else leaving_out[start : start + CHUNK]
            rows, poses = self._candidates(images, barred)
            distances, order = self._refined(images, rows, poses).sort(1)
            found.append((distances, rows.gather(1, order)))
        distances, rows = (torch.cat(parts) for parts in zip(*found, strict=True))
        return distances.numpy(), rows.numpy()

    def _candidates(self, images: Tensor, barred: Indices | None) -> tuple[Tensor, Tensor]:
        alike = torch.cat(
            [
                (_coarse(images, turns).flatten(0, 1) @ views.flatten(0, 1).T)
                .view(len(images), len(turns), -1)
                .amax(1)
                .view(len(images), len(views), -1)
                for turns, _, views in self.sweeps
            ],
            2,
        ).amax(2)
        if barred is not None:
            alike[range(len(images)), barred] = -torch.inf
        rows = alike.topk(min(CANDIDATES, alike.shape[1] - (barred is not None))).indices
        scores, poses = [], []
        for turns, crops, views in self.sweeps:
            scores.append(
                torch.einsum("itd,ircd->irtc", _coarse(images, turns), views[rows]).flatten(2)
            )
            # Turning the image one way is turning the photograph back.
            both = crops.repeat(len(turns), 1, 1)
            both[..., 3], both[..., 4] = (-turns[:, 3] * turns[:, 4])[:, None], turns[:, 4:]
            poses.append(both.flatten(0, 1))
        return rows, torch.cat(poses)[torch.cat(scores, 2).argmax(2)]

    def _refined(self, images: Tensor, rows: Tensor, poses: Tensor) -> Tensor:
        """Gauss-Newton on the pose, with slopes by finite differences."""
        whole = torch.tensor([0.0, 0, 0, 0, 1]).expand(len(images), 1, -1)
        wanted = _discs(images, whole, FINE).repeat_interleave(rows.shape[1], 0)
        photographs, poses = self.photographs[rows.flatten()], poses.flatten(0, 1)[:, None]
        best = torch.full((len(poses),), torch.inf)
        nudges = F.pad(torch.eye(4), (0, 1, 1, 0))
        for step in STEPS:
            views = _discs(photographs, poses + step * nudges, FINE)
            error, slopes = wanted - views[:, :1], (views[:, 1:] - views[:, :1]) / step
            best = best.minimum(error.norm(dim=2)[:, 0])
            move = torch.linalg.solve(slopes @ slopes.mT + 0.1 * torch.eye(4), slopes @ error.mT)
            poses = poses + F.pad(move.mT.clamp(-0.1, 0.1), (0, 1))
        last = (wanted - _discs(photographs, poses, FINE)).norm(dim=2)[:, 0]
        return best.minimum(last).view_as(rows)


def _crops() -> Tensor:
    poses = []
    for share, places in CROPS:
        line = (np.arange(places) - places // 2) * 0.14
        poses += [(across, down, np.log(share), 0, 1) for across in line for down in line]
    return torch.tensor(poses, dtype=torch.float32)


def _shrunk(pixels: Pixels) -> Tensor:
    parts = (torch.tensor(pixels[start : start + 256]) for start in range(0, len(pixels), 256))
    return torch.cat(
        [
            F.interpolate(p.permute(0, 3, 1, 2).float(), 28, mode="bilinear", antialias=True)
            for p in parts
        ]
    ).contiguous()


def _coarse(images: Tensor, poses: Tensor) -> Tensor:
    small = F.interpolate(images, 12, mode="bilinear", antialias=True)
    return torch.cat([_discs(p, poses.expand(len(p), -1, -1), COARSE) for p in small.split(256)])


@cache
def _points(across: int) -> tuple[Tensor, Tensor]:
    """The disc's points as complex numbers, and an orthonormal basis of planes over them."""
    line = torch.linspace(-1, 1, across) * (1 - 1 / across)
    points = torch.complex(line.repeat(across), line.repeat_interleave(across))
    points = points[points.abs() <= 1] * RADIUS
    planes = torch.stack([torch.ones(len(points)), points.real, points.imag])
    return points, F.normalize(planes)


def _discs(images: Tensor, poses: Tensor, across: int) -> Tensor:
    """Unit vectors (images, poses, values) for poses (images, poses, 5)."""
    points, planes = _points(across)
    x, y, zoom, turn, side = poses[..., None].unbind(2)
    mirrored = torch.complex(points.real * side, points.imag.expand(*side.shape[:2], -1))
    grid = torch.view_as_real(mirrored * torch.complex(zoom, turn).exp() + torch.complex(x, y))
    values = F.grid_sample(images, grid, padding_mode="border", align_corners=False)
    values = values - values @ planes.T @ planes
    # The floor keeps the noise of a blank image from being scaled up into a pattern.
    return F.normalize(values.transpose(1, 2).flatten(2), dim=2, eps=len(points) ** 0.5)
