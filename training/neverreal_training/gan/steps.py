"""The two kinds of generator training step, and the state that they change."""

import copy

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from neverreal_training.batches import ClassBalancedPool
from neverreal_training.gan.losses import ReconstructionLoss, feature_distance
from neverreal_training.gan.penalty import gradient_penalty
from neverreal_training.models.compact import CompactCritic, Encoder
from neverreal_training.models.generator import Generator
from neverreal_training.models.layers import hidden_weights
from neverreal_training.models.reference import ReferenceCritic
from neverreal_training.optimiser import Optimiser
from neverreal_training.recipes import GeneratorRecipe

CRITICS: dict[str, type[CompactCritic | ReferenceCritic]] = {
    "compact": CompactCritic,
    "reference": ReferenceCritic,
}
KL_WEIGHT = 5e-4
RECONSTRUCTION_WEIGHT = 70.0
FEATURE_WEIGHT = 5.0

WARM_LOSSES = ("reconstruction", "divergence")
ADVERSARIAL_LOSSES = ("wasserstein", "penalty", "generator", "reconstruction")


class GanSteps(nn.Module):
    box: Tensor
    own_share: Tensor

    def __init__(
        self, generator: Generator, pool: ClassBalancedPool, recipe: GeneratorRecipe
    ) -> None:
        """`generator` receives the running average of the trained network's weights."""
        super().__init__()
        self.pool, self.recipe, self.generator = pool, recipe, generator
        self.network = copy.deepcopy(generator.network)
        self.critic = CRITICS[recipe.networks](recipe.critic_widths, generator.class_count)
        self.encoder = Encoder(recipe.latent_size, pool.pixels.shape[1])
        self.difference = ReconstructionLoss()
        box = torch.full((3, 1, 3, 3), -recipe.sharpening / 9)
        self.register_buffer("box", box, persistent=False)
        flat = torch.ones(1, 3, *pool.pixels.shape[1:3])  # stays as it is, up to the border
        self.register_buffer("own_share", 1 - self._surroundings(flat), persistent=False)
        self.to(pool.pixels.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

        self.averaging_rate = 1 / max(1, recipe.averaging * sum(recipe.steps(len(pool.labels))))
        # With a warm start, half of each batch are reconstructions: they keep every mode alive.
        self.rebuilt = recipe.batch // 2 if recipe.warm_steps else 0
        trained = list(self.network.parameters())
        hidden = hidden_weights(self.network.stem, self.network.convs)
        if recipe.warm_steps:
            trained += self.encoder.parameters()
            hidden += hidden_weights(self.encoder.body)
        critic_hidden = hidden_weights(self.critic.body)
        if not recipe.orthogonal:
            hidden, critic_hidden = [], []
        shrink, betas = recipe.weight_decay, recipe.betas
        self.warm_optimiser = Optimiser(trained, hidden, recipe.warm_rate, (0.9, 0.99), shrink)
        self.generator_optimiser = Optimiser(trained, hidden, recipe.generator_rate, betas, shrink)
        self.critic_optimiser = Optimiser(
            self.critic.parameters(), critic_hidden, recipe.critic_rate, betas, shrink / 2
        )

    def warm(self, pace: Tensor) -> Tensor:
        photos, labels = self.pool.draw(self.recipe.batch)
        codes, kl = self._encode(photos)
        loss = self.difference(self.network(codes, self.generator.one_hot[labels]), photos)
        self.warm_optimiser.minimise(loss + KL_WEIGHT * kl, pace)
        self._average()
        return torch.stack([loss, kl])

    def adversarial(self, pace: Tensor) -> Tensor:
        photos, classes, fakes, kl = self._batch()
        judged = self._sharpened(fakes)
        if self.recipe.critic_steps == 1:
            # A small generator is a large share of a step, so both players use one batch of fakes.
            critic_losses = self._train_critic(photos, classes, judged.detach(), pace)
        else:
            for _ in range(self.recipe.critic_steps):
                with torch.no_grad():
                    real, real_classes, fresh, _ = self._batch()
                critic_losses = self._train_critic(real, real_classes, self._sharpened(fresh), pace)

        stages = self.critic.stages(judged)
        score = self.critic.score(stages, classes).mean()
        loss, error = -score, torch.zeros_like(score)
        if count := self.rebuilt:
            with torch.no_grad():
                targets = self.critic.stages(self._sharpened(photos[:count]))
            unlike = feature_distance([stage[:count] for stage in stages], targets)
            error = self.difference(fakes[:count], photos[:count])
            loss = loss + RECONSTRUCTION_WEIGHT * (error + KL_WEIGHT * kl) + FEATURE_WEIGHT * unlike
        self.generator_optimiser.minimise(loss, pace)
        self._average()
        return torch.stack([*critic_losses, -score, error])

    def _batch(self) -> tuple[Tensor, Tensor, Tensor, Tensor | float]:
        photos, labels = self.pool.draw(self.recipe.batch)
        classes = self.generator.one_hot[labels]
        latents = self.generator.prior.sample(labels[self.rebuilt :])
        if not self.rebuilt:
            return photos, classes, self.network(latents, classes), 0.0
        codes, kl = self._encode(photos[: self.rebuilt])
        return photos, classes, self.network(torch.cat([codes, latents]), classes), kl

    def _sharpened(self, images: Tensor) -> Tensor:
        """What the critic sees. Its slope is bounded, so faint texture has to be amplified."""
        if not self.recipe.sharpening:
            return images
        with torch.autocast(images.device.type, enabled=False):
            return torch.addcmul(self._surroundings(images), images, self.own_share)

    def _surroundings(self, images: Tensor) -> Tensor:
        return F.conv2d(images, self.box, padding=1, groups=3)  # ten times quicker than pooling

    def _encode(self, photos: Tensor) -> tuple[Tensor, Tensor]:
        mean, log_variance = self.encoder(photos)
        kl = (mean.square() + log_variance.exp() - log_variance - 1).sum(1).mean() / 2
        return mean + torch.randn_like(mean) * (log_variance / 2).exp(), kl

    def _train_critic(
        self, photos: Tensor, classes: Tensor, fakes: Tensor, pace: Tensor
    ) -> tuple[Tensor, Tensor]:
        photos = self._sharpened(photos)
        scores = self.critic(torch.cat([photos, fakes]), classes.repeat(2, 1))
        distance = scores[: len(photos)].mean() - scores[len(photos) :].mean()
        count = max(1, round(len(photos) * self.recipe.penalty_share))
        share = torch.rand(count, 1, 1, 1, device=photos.device)
        between = torch.lerp(photos[-count:], fakes[-count:], share)
        penalty = gradient_penalty(self.critic, between, classes[-count:], self.recipe.one_sided)
        # The critic keeps some pace to the end, or the generator would outrun it.
        loss = self.recipe.penalty_weight * penalty - distance
        self.critic_optimiser.minimise(loss, 0.3 + 0.7 * pace)
        return distance, penalty

    @torch.no_grad()
    def _average(self) -> None:
        averaged: list[Tensor] = list(self.generator.network.parameters())
        torch._foreach_lerp_(averaged, list(self.network.parameters()), self.averaging_rate)
