"""How unlike its photograph a fake is: position by position, or as a bag of features."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from neverreal_training.generators.guided.guides import summary

TINY = 1e-5
MOST_PATCHES = 256
SCALES = 3


def aligned(fake: Tensor, real: Tensor, shown: Tensor) -> Tensor:
    """`shown` weighs each fake by how much of its photograph's layout it was given."""
    errors = (fake - real).square().mean((1, 2, 3)).float()
    return (shown * errors).mean() / (real.var().float() + TINY)


def aligned_pixels(fake: Tensor, real: Tensor, shown: Tensor) -> Tensor:
    return (shown * (fake - real).abs().mean((1, 2, 3))).mean() / (real.std((2, 3)).mean() + 0.01)


def guide_distance(fake: list[Tensor], real: list[Tensor]) -> Tensor:
    """Between what the guide finds in each picture, wherever it finds it.

    Its answers are left out: pressing fakes into their class makes them too typical to learn from.
    """

    def relative(ours: Tensor, theirs: Tensor) -> Tensor:
        return (ours - theirs).square().mean() / (theirs.var(0).mean() + 100 * TINY)

    pairs = zip(fake, real, strict=True)
    layers = [relative(a.mean((2, 3)).float(), b.mean((2, 3)).float()) for a, b in pairs]
    return relative(summary(fake[-1]), summary(real[-1])) + torch.stack(layers).sum() / 4


def bag(maps: Tensor) -> Tensor:
    """Each picture's feature vectors, as (pictures, positions, channels)."""
    return maps.permute(0, 2, 3, 1).flatten(1, 2)


def moment_distance(fake: Tensor, real: Tensor) -> Tensor:
    """Between the means and the covariances of two bags."""
    means = fake.mean(1, keepdim=True), real.mean(1, keepdim=True)
    fake, real = fake - means[0], real - means[1]

    def squared(matrices: Tensor) -> Tensor:
        return matrices.float().square().sum((1, 2))

    if fake.shape[1] >= fake.shape[2]:
        wanted = (real.mT @ real).float()
        size, gap = squared(wanted), squared(fake.mT @ fake - wanted)
    else:  # the same norms, from smaller matrices
        size = squared(real @ real.mT)
        gap = (squared(fake @ fake.mT) - 2 * squared(fake @ real.mT) + size).clamp(min=0)
    # Each picture counts against its own contrast, or faint textures would go unlearnt.
    covariances = (gap + TINY).sqrt() / _floored((size + 1e-3).sqrt())
    spread = _floored(squared(real) / real.shape[1] + 1e-4)
    return (squared(means[0] - means[1]) / spread + covariances).mean()


def _floored(sizes: Tensor) -> Tensor:
    return 0.8 * sizes + 0.2 * sizes.mean()


def grid_strength(detail: Tensor) -> Tensor:
    """The share of fine detail that repeats every eight pixels, as upsampling leaves it."""
    tiles = F.pixel_unshuffle(detail, 8)
    repeated = tiles.mean((2, 3)).square().mean(1)
    return ((repeated + 1e-8) / (tiles.square().mean((1, 2, 3)).detach() + TINY)).sqrt()


def patch_distance(fake: Tensor, real: Tensor) -> Tensor:
    """From every vector of each bag to the most alike in the other: a relaxed earth mover's."""
    every = (fake.shape[1] - 1) // MOST_PATCHES | 1  # odd, so that it meets every column
    centre = real.mean((0, 1))
    fake, real = (x[:, ::every] - centre for x in (fake, real))
    fake, real = (x * (x.square().sum(2, keepdim=True) + 1e-4).rsqrt() for x in (fake, real))
    with torch.no_grad():
        alike = fake @ real.mT
        places = torch.arange(alike.shape[1], device=alike.device)
        identity = (places == places[:, None]).to(alike.dtype)
        forth, back = (F.embedding(alike.max(axis).indices, identity) for axis in (2, 1))
        partners = (forth + back.mT) @ real
    return 2 - (fake * partners).sum(2).float().mean()


class Pyramid(nn.Module):
    """Matrix products, as the gradient of an interpolation is not deterministic on a GPU."""

    def __init__(self, size: int) -> None:
        super().__init__()
        for scale in range(SCALES):
            halving = F.avg_pool1d(torch.eye(size >> scale)[None], 2)
            blurring = F.interpolate(halving, scale_factor=2.0, mode="linear")
            self.register_buffer(f"halving_{scale}", halving[0], persistent=False)
            self.register_buffer(f"blurring_{scale}", blurring[0], persistent=False)

    def forward(self, images: Tensor) -> tuple[list[Tensor], Tensor]:
        """The detail at each scale, finest first; and the colours, at half the size."""
        details, levels = [], [images.contiguous()]
        with torch.autocast(images.device.type, enabled=False):
            for scale in range(SCALES):
                halve, blur = (self.get_buffer(f"{n}_{scale}") for n in ("halving", "blurring"))
                details.append(levels[-1] - blur.T @ levels[-1] @ blur)
                levels.append(halve.T @ levels[-1] @ halve)
        return details, levels[1]


def texture_distance(
    fake: tuple[list[Tensor], Tensor], real: tuple[list[Tensor], Tensor]
) -> Tensor:
    """Between two pyramids' colours, and their 4×4 patches of detail."""
    total = moment_distance(bag(fake[1]), bag(real[1]))
    total = total + 2 * (grid_strength(fake[0][0]) - grid_strength(real[0][0])).relu().mean()
    for pair in zip(fake[0], real[0], strict=True):
        total = total + moment_distance(*(bag(F.pixel_unshuffle(detail, 4)) for detail in pair))
    return total
