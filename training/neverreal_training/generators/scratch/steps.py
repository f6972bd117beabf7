"""The two kinds of generator training step, and the state that they change."""

import copy
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from neverreal_training.engine.batches import ClassBalancedPool
from neverreal_training.engine.optimiser import Optimiser, hidden_weights
from neverreal_training.generators.layers import CompactCritic
from neverreal_training.generators.penalty import gradient_penalty
from neverreal_training.generators.scratch.compact import Encoder
from neverreal_training.generators.scratch.generator import ScratchGenerator
from neverreal_training.generators.scratch.losses import ReconstructionLoss, feature_distance
from neverreal_training.generators.scratch.recipe import ScratchRecipe
from neverreal_training.generators.scratch.reference import ReferenceCritic

# A test holds the gradient penalty's fast path to autograd for each of these.
CRITICS: dict[str, type[CompactCritic | ReferenceCritic]] = {
    "compact": CompactCritic,
    "reference": ReferenceCritic,
}
WARM_LOSSES = ("reconstruction", "divergence")
ADVERSARIAL_LOSSES = ("wasserstein", "penalty", "generator", "reconstruction")


class GanSteps(nn.Module):
    box: Tensor
    own_share: Tensor

    def __init__(
        self, generator: ScratchGenerator, pool: ClassBalancedPool, recipe: ScratchRecipe
    ) -> None:
        """`generator` receives the exponential moving average of the trained network's weights."""
        super().__init__()
        self.pool, self.recipe, self.generator = pool, recipe, generator
        self.network = copy.deepcopy(generator.network)
        self.critic = CRITICS[recipe.networks](recipe.critic_widths, generator.class_count)
        if recipe.warm_steps:
            self.encoder = Encoder(recipe.latent_size, recipe.encoder_widths, generator.size)
            self.difference = ReconstructionLoss(recipe.texture_weight)
        box = torch.full((3, 1, 3, 3), -recipe.sharpening / 9)
        self.register_buffer("box", box, persistent=False)
        flat = torch.ones(1, 3, *pool.pixels.shape[1:3])  # stays as it is, up to the border
        self.register_buffer("own_share", 1 - self._surroundings(flat), persistent=False)
        self.to(pool.pixels.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

        self.ema_rate = 1 / max(1, recipe.ema * sum(recipe.steps(len(pool.labels))))
        # With a warm start, half of each batch are reconstructions: they keep every mode alive.
        self.rebuilt = recipe.batch // 2 if recipe.warm_steps else 0
        trained = list(self.network.parameters())
        hidden = hidden_weights(self.network.stem, self.network.convs)
        if recipe.warm_steps:
            trained += self.encoder.parameters()
            hidden += hidden_weights(self.encoder.body)
        optimiser = partial(Optimiser, orthogonal=recipe.orthogonal)
        decay, betas = recipe.weight_decay, recipe.betas
        self.warm_optimiser = optimiser(trained, hidden, recipe.warm_lr, recipe.warm_betas, decay)
        self.generator_optimiser = optimiser(trained, hidden, recipe.generator_lr, betas, decay)
        critic_hidden = hidden_weights(self.critic.body)
        self.critic_optimiser = optimiser(
            self.critic.parameters(), critic_hidden, recipe.critic_lr, betas, decay / 2
        )

    def warm(self, lr_scale: Tensor) -> Tensor:
        photos, labels = self.pool.draw(self.recipe.batch)
        codes, kl = self._encode(photos)
        loss = self.difference(self.network(codes, self.generator.one_hot[labels]), photos)
        self.warm_optimiser.minimise(loss + self.recipe.kl_weight * kl, lr_scale)
        self._update_ema()
        return torch.stack([loss, kl])

    def adversarial(self, lr_scale: Tensor) -> Tensor:
        photos, classes, fakes, kl = self._batch()
        sharp_photos, judged = self._sharpened(photos), self._sharpened(fakes)
        if self.recipe.critic_steps == 1:
            # A small generator is a large share of a step, so both players use one batch of fakes.
            critic_losses = self._train_critic(sharp_photos, classes, judged.detach(), lr_scale)
        else:
            for _ in range(self.recipe.critic_steps):
                with torch.no_grad():
                    real, real_classes, fresh, _ = self._batch()
                real, fresh = self._sharpened(real), self._sharpened(fresh)
                critic_losses = self._train_critic(real, real_classes, fresh, lr_scale)

        stages = self.critic.stages(judged)
        score = self.critic.score(stages, classes).mean()
        loss, error = -score, torch.zeros_like(score)
        if count := self.rebuilt:
            with torch.no_grad():
                targets = self.critic.stages(sharp_photos[:count])
            unlike = feature_distance(stages, targets)
            error = self.difference(fakes[:count], photos[:count])
            loss = loss + self.recipe.reconstruction_weight * (error + self.recipe.kl_weight * kl)
            loss = loss + self.recipe.feature_weight * unlike
        self.generator_optimiser.minimise(loss, lr_scale)
        self._update_ema()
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
        self, photos: Tensor, classes: Tensor, fakes: Tensor, lr_scale: Tensor
    ) -> tuple[Tensor, Tensor]:
        scores = self.critic(torch.cat([photos, fakes]), classes.repeat(2, 1))
        distance = scores[: len(photos)].mean() - scores[len(photos) :].mean()
        count = max(1, round(len(photos) * self.recipe.penalty_share))
        share = torch.rand(count, 1, 1, 1, device=photos.device)
        between = torch.lerp(photos[-count:], fakes[-count:], share)
        penalty = gradient_penalty(
            self.critic, between, classes[-count:], self.recipe.one_sided, piecewise_linear=True
        )
        # The critic keeps some of its rate to the end, or the generator would outrun it.
        loss = self.recipe.penalty_weight * penalty - distance
        self.critic_optimiser.minimise(loss, 0.3 + 0.7 * lr_scale)
        return distance, penalty

    @torch.no_grad()
    def _update_ema(self) -> None:
        averaged: list[Tensor] = list(self.generator.network.parameters())
        torch._foreach_lerp_(averaged, list(self.network.parameters()), self.ema_rate)
