"""The networks. A *code* says what a picture is made of, and an 8×8 *layout* says where."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from neverreal_training.generators.layers import Stem, ToRgb, doubling, doublings, widths_for

LAYOUT_SIDE = 8
GRAIN = (16, 16, 2)  # noise for the detail that no layout holds, channels last
STYLE = 128


class _Modulation(nn.Linear):
    """A scale and a shift for each channel, from a style vector."""

    def __init__(self, width: int) -> None:
        super().__init__(STYLE, 2 * width)
        self.weight.data.zero_()
        self.bias.data = torch.cat([torch.ones(width), torch.zeros(width)])

    def parts(self, style: Tensor) -> tuple[Tensor, Tensor]:
        both, width = self(style)[:, :, None, None], self.out_features // 2
        return both[:, :width], both[:, width:]


class _StyledNorm(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm, self.styling = nn.BatchNorm2d(width, affine=False), _Modulation(width)

    def forward(self, features: Tensor, style: Tensor) -> Tensor:
        scale, shift = self.styling.parts(style)
        if self.training:
            features = self.norm(features)
        else:  # folding the fixed statistics in saves a pass over the features
            assert self.norm.running_mean is not None and self.norm.running_var is not None
            scale = scale / (self.norm.running_var[:, None, None] + self.norm.eps).sqrt()
            shift = shift - scale * self.norm.running_mean[:, None, None]
        return (features * scale + shift).relu_()


class Decoder(nn.Module):
    """It is never told the class: it would stamp each with a mark that no photograph bears."""

    def __init__(self, code_size: int, channels: int, widths: tuple[int, ...], size: int) -> None:
        super().__init__()
        widths = widths_for(widths, doublings(size))
        self.style = nn.Sequential(nn.Linear(code_size + 1, STYLE), nn.LeakyReLU(0.2))
        self.stem = Stem(code_size + 1, widths[0], bias=False)
        self.coarse = nn.Conv2d(channels, widths[0], 4, 2, 1, bias=False)
        self.fine = nn.Conv2d(channels, widths[1], 3, 1, 1, bias=False)
        self.grain = nn.Conv2d(GRAIN[2], widths[2], 1, bias=False)
        self.grain.weight.data *= 0.3
        self.norms = nn.ModuleList(_StyledNorm(width) for width in widths)
        self.mixes = nn.ModuleList(nn.Conv2d(w, w, 3, 1, 1, bias=False) for w in widths[:-1])
        self.mix_norms = nn.ModuleList(_StyledNorm(width) for width in widths[:-1])
        self.ups = nn.ModuleList(doubling(a, b) for a, b in pairwise(widths))
        self.to_rgb = ToRgb(widths[-1])

    def forward(self, codes: Tensor, layouts: Tensor, grain: Tensor, warped: Tensor) -> Tensor:
        """`warped` (N, 1) asks for a resampled picture's blur and borders; fakes have neither."""
        inputs = torch.cat([codes, warped], 1)
        style, features = self.style(inputs), self.stem(inputs)
        grain = grain.reshape(-1, *GRAIN).permute(0, 3, 1, 2)
        added = [self.coarse(layouts), self.fine(layouts), self.grain(grain)]
        for level, norm in enumerate(self.norms):
            features = norm(features + added[level] if level < len(added) else features, style)
            if level < len(self.ups):
                mixed = self.mix_norms[level](self.mixes[level](features), style)
                features = self.ups[level](features + mixed)
        return self.to_rgb(features)


class Encoder(nn.Module):
    """The mean and log variance of a picture's layout."""

    def __init__(self, channels: int, width: int, size: int) -> None:
        super().__init__()
        patch = size // (2 * LAYOUT_SIDE)
        self.body = nn.Sequential(
            *(nn.PixelUnshuffle(patch), nn.Conv2d(3 * patch**2, width, 1, bias=False)),
            *(nn.BatchNorm2d(width), nn.LeakyReLU(0.2)),
            nn.Conv2d(width, width, 4, 2, 1, bias=False),
            *(nn.BatchNorm2d(width), nn.LeakyReLU(0.2)),
        )
        self.head = nn.Conv2d(width, 2 * channels, 3, 1, 1)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_variance = self.head(self.body(images)).float().chunk(2, 1)
        return mean, log_variance - 3  # layouts start informative


class _Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.convs = nn.ModuleList([nn.Conv2d(width, width, 3, 1, 1), nn.Conv2d(width, width, 1)])
        self.convs[1].get_parameter("weight").data *= 0.1
        self.styling = _Modulation(width)

    def forward(self, features: Tensor, style: Tensor) -> Tensor:
        first, second = self.convs
        scale, shift = self.styling.parts(style)
        return features + second(F.silu(first(features) * scale + shift))


class Arranger(nn.Module):
    """The change that turns a Gaussian layout, a haze of many photographs, into one scene."""

    def __init__(self, code_size: int, channels: int, width: int, class_count: int) -> None:
        super().__init__()
        wide = width * 3 // 2
        self.classes = nn.Parameter(torch.randn(class_count, STYLE) * 0.3)
        self.codes = nn.Linear(code_size, STYLE)
        self.style = nn.Sequential(nn.SiLU(), nn.Linear(STYLE, STYLE), nn.SiLU())
        self.first = nn.Conv2d(channels, width, 3, 1, 1)
        self.positions = nn.Parameter(torch.randn(1, width, LAYOUT_SIDE, LAYOUT_SIDE) * 0.1)
        self.blocks = nn.ModuleList(_Block(w) for w in (width, wide, wide, width, width))
        self.down, self.up = nn.Conv2d(width, wide, 2, 2), nn.Conv2d(wide, 4 * width, 1)
        self.last = nn.Conv2d(width, channels, 1, bias=False)
        self.last.weight.data.zero_()

    def forward(self, codes: Tensor, layouts: Tensor, classes: Tensor) -> Tensor:
        style = self.style(self.codes(codes / 2) + classes @ self.classes)
        opening, *middle, fourth, fifth = self.blocks
        features = self.first(layouts)
        features = opening(features + self.positions.to(features.dtype), style)
        coarse = self.down(features)
        for block in middle:
            coarse = block(coarse, style)
        features = features + F.pixel_shuffle(self.up(coarse), 2)
        return self.last(fifth(fourth(features, style), style)).float()


class FeatureCritic(nn.Module):
    """A projection critic on each stage of the pretrained network, scoring every position."""

    def __init__(self, stage_widths: list[int], width: int, class_count: int) -> None:
        super().__init__()
        self.heads = nn.ModuleList(
            nn.Sequential(
                *(nn.Conv2d(inputs, width, stride, stride), nn.LeakyReLU(0.2)),
                *(nn.Conv2d(width, width, 3, 1, 1), nn.LeakyReLU(0.2)),
            )
            for inputs, stride in zip(stage_widths, (2, 1, 1), strict=True)
        )
        self.tables = nn.ParameterList(
            torch.randn(class_count + 1, width) * 0.05 for _ in stage_widths
        )

    def forward(self, stages: list[Tensor], classes: Tensor) -> list[Tensor]:
        return [
            (head(maps).flatten(2).mT @ (table[0] + classes @ table[1:])[:, :, None]).float()
            for maps, head, table in zip(stages, self.heads, self.tables, strict=True)
        ]
