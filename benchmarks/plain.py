"""The rival: the original study's networks and training step, written the ordinary way in fp32."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import nn

CLASSES = 3
BATCH = 64
LATENT = 128


class Generator(nn.Module):
    def __init__(self):
        super().__init__()
        widths = (256, 256, 128, 64, 32)
        self.stem = nn.Linear(LATENT, 256 * 16)
        self.convs = nn.ModuleList(nn.Conv2d(a, b, 3, padding=1) for a, b in pairwise(widths))
        self.norms = nn.ModuleList(nn.BatchNorm2d(width, affine=False) for width in widths[1:])
        self.tables = nn.ModuleList(nn.Embedding(CLASSES, 2 * width) for width in widths[1:])
        self.to_rgb = nn.Conv2d(32, 3, 3, padding=1)

    def forward(self, latents, labels):
        features = self.stem(latents).view(-1, 256, 4, 4)
        for conv, norm, table in zip(self.convs, self.norms, self.tables, strict=True):
            scale, shift = table(labels)[:, :, None, None].chunk(2, 1)
            features = norm(conv(F.interpolate(features, scale_factor=2)))
            features = F.relu(features * scale + shift)
        return self.to_rgb(features).tanh()


class Block(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.main = nn.Sequential(
            nn.Identity() if inputs == 3 else nn.LeakyReLU(0.2),
            nn.Conv2d(inputs, outputs, 3, padding=1),
            nn.LeakyReLU(0.2),
            nn.Conv2d(outputs, outputs, 3, padding=1),
        )
        self.shortcut = nn.Conv2d(inputs, outputs, 1)

    def forward(self, features):
        return F.avg_pool2d(self.main(features) + self.shortcut(features), 2)


class Critic(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = nn.Sequential(*(Block(a, b) for a, b in pairwise((3, 64, 128, 256, 512))))
        self.linear = nn.Linear(512, 1)
        self.embedding = nn.Embedding(CLASSES, 512)

    def forward(self, images, labels):
        pooled = F.leaky_relu(self.blocks(images), 0.2).sum((2, 3))
        return self.linear(pooled)[:, 0] + (pooled * self.embedding(labels)).sum(1)


class Training:
    def __init__(self, device):
        self.generator, self.critic = Generator().to(device), Critic().to(device)
        self.generator_adam = torch.optim.Adam(self.generator.parameters(), 1e-4, (0.0, 0.9))
        self.critic_adam = torch.optim.Adam(self.critic.parameters(), 2e-4, (0.0, 0.9))
        self.photos = torch.rand(BATCH, 3, 64, 64, device=device) * 2 - 1
        self.labels = torch.randint(CLASSES, (BATCH,), device=device)

    def fakes(self):
        return self.generator(torch.randn(BATCH, LATENT, device=self.labels.device), self.labels)

    def critic_step(self):
        with torch.no_grad():
            fakes = self.fakes()
        share = torch.rand(BATCH, 1, 1, 1, device=fakes.device)
        between = torch.lerp(self.photos, fakes, share).requires_grad_()
        scores = self.critic(between, self.labels).sum()
        (slope,) = torch.autograd.grad(scores, between, create_graph=True)
        penalty = (slope.flatten(1).norm(dim=1) - 1).square().mean()
        distance = self.critic(self.photos, self.labels) - self.critic(fakes, self.labels)
        self.critic_adam.zero_grad()
        (10 * penalty - distance.mean()).backward()
        self.critic_adam.step()

    def generator_step(self):
        self.generator_adam.zero_grad()
        loss = -self.critic(self.fakes(), self.labels).mean()
        loss.backward(inputs=list(self.generator.parameters()))
        self.generator_adam.step()
