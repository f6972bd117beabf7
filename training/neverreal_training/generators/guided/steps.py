"""The two kinds of training step, and the state that they change."""

import copy
import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from neverreal_training.engine.optimiser import Optimiser, hidden_weights
from neverreal_training.generators.guided import losses
from neverreal_training.generators.guided.generator import GuidedGenerator
from neverreal_training.generators.guided.layouts import as_rows
from neverreal_training.generators.guided.networks import (
    GRAIN,
    Arranger,
    Decoder,
    Encoder,
    FeatureCritic,
)
from neverreal_training.generators.guided.photographs import Batch, Photographs
from neverreal_training.generators.guided.recipe import GuidedRecipe
from neverreal_training.generators.guided.views import nudged
from neverreal_training.generators.layers import CompactCritic
from neverreal_training.generators.penalty import gradient_penalty

WARM_LOSSES = ("reconstruction", "guide", "divergence")
ADVERSARIAL_LOSSES = ("wasserstein", "penalty", "feature_critic", "features", "guide")
PIXEL_CRITIC_SHARE = 0.1  # of the critics' joint loss


class Fakes(NamedTuple):
    photos: Batch
    images: Tensor
    shown: Tensor  # each one's weight in the losses that compare by position
    changes: Tensor  # the arranger's


class GuidedSteps(nn.Module):
    def __init__(
        self, generator: GuidedGenerator, photos: Photographs, recipe: GuidedRecipe
    ) -> None:
        """`generator` receives the running average of the trained networks' weights."""
        super().__init__()
        self.generator, self.photos, self.recipe = generator, photos, recipe
        self.decoder = decoder = copy.deepcopy(generator.decoder)
        self.arranger = arranger = copy.deepcopy(generator.arranger)
        self.encoder = Encoder(recipe.layout_channels, recipe.width, generator.size)
        self.critic = CompactCritic(recipe.critic_widths, generator.class_count)
        self.feature_critic = FeatureCritic(
            photos.pretrained.widths, recipe.width, generator.class_count
        )
        self.pyramid = losses.Pyramid(generator.size)
        self.to(photos.codes.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.ema_rate = 1 / max(1, recipe.ema * recipe.steps(len(photos.pool.labels))[1])

        def optimiser(
            trained: list[nn.Module], hidden: list[nn.Module], lr: float, betas: tuple[float, float]
        ) -> Optimiser:
            parameters = nn.ModuleList(trained).parameters()
            return Optimiser(parameters, hidden_weights(*hidden), lr, betas, recipe.weight_decay)

        hidden: list[nn.Module] = [decoder.stem, decoder.ups, decoder.mixes]
        self.warm_optimiser = optimiser(
            [decoder, self.encoder], [*hidden, self.encoder.body], recipe.warm_lr, recipe.warm_betas
        )
        hidden += [arranger.blocks, arranger.down, arranger.up]
        self.generator_optimiser = optimiser(
            [decoder, arranger], hidden, recipe.generator_lr, recipe.betas
        )
        self.critic_optimiser = optimiser(
            [self.critic, self.feature_critic],
            [self.critic.body, self.feature_critic.heads],
            recipe.critic_lr,
            recipe.betas,
        )

    def warm(self, lr_scale: Tensor) -> Tensor:
        """As an autoencoder, with no pretrained network in the loss: a third of the cost."""
        weights, count = self.recipe.weights, self.recipe.warm_batch
        photos = self.photos.draw(count, round(count * self.recipe.warped_share))
        mean, log_variance = self.encoder.train()(photos.images)
        divergence = (mean.square() + log_variance.exp() - log_variance - 1).sum() / (2 * count)
        images = _decode(self.decoder, photos, _sampled(mean, log_variance))
        shown = images.new_ones(count)
        error = losses.aligned_pixels(images, photos.images, shown)
        guide = self._guide_loss(images, photos.images, shown)
        loss = weights.warm_pixels * error + guide + weights.divergence * divergence
        self.warm_optimiser.minimise(loss, lr_scale)
        self._average()
        return torch.stack([error, guide, divergence])

    def adversarial(self, lr_scale: Tensor) -> Tensor:
        weights = self.recipe.weights
        fakes = self.fakes(self.decoder, self.arranger)
        classes = self.generator.one_hot[fakes.photos.labels]
        fake, real = nudged(fakes.images, fakes.photos.images)
        fake_stages, real_stages = self.photos.pretrained(fake), self.photos.pretrained(real)
        fake_pyramid, real_pyramid = self.pyramid(fake), self.pyramid(real)
        # The pixel critic's slope is bounded, so faint texture has to be amplified for it.
        sharp_fake = fake + self.recipe.sharpening * fake_pyramid[0][0]
        sharp_real = real + self.recipe.sharpening * real_pyramid[0][0]
        critics = self._train_critics(
            sharp_fake, sharp_real, fake_stages, real_stages, classes, lr_scale
        )

        features = fake.new_zeros(())
        for ours, theirs in zip(fake_stages, real_stages, strict=True):
            bags = losses.bag(ours), losses.bag(theirs)
            features = features + (
                weights.features * losses.aligned(ours, theirs, fakes.shown)
                + weights.moments * losses.moment_distance(*bags)
                + weights.patches * losses.patch_distance(*bags)
            )
        guide = self._guide_loss(fake, real, fakes.shown)
        scores = torch.stack([each.mean() for each in self.feature_critic(fake_stages, classes)])
        loss = (
            features
            + guide
            + weights.pixels * losses.aligned_pixels(fakes.images, fakes.photos.images, fakes.shown)
            + weights.texture * losses.texture_distance(fake_pyramid, real_pyramid)
            + weights.anchor * fakes.changes.square().mean()
            - weights.feature_critic * scores.sum()
            - weights.pixel_critic * self.critic(sharp_fake, classes).mean()
        )
        self.generator_optimiser.minimise(loss, lr_scale)
        self._average()
        return torch.stack([*critics, features, guide])

    def fakes(self, decoder: Decoder, arranger: Arranger, batches: int = 1) -> Fakes:
        """A few reconstructions, then fakes from the prior, each with a hint of its photograph.

        A hint leaves the layouts' distribution as it is, so the arranger has to treat all alike.
        """
        recipe, prior = self.recipe, self.generator.layouts
        count, rebuilt = recipe.batch * batches, recipe.rebuilt * batches
        photos = self.photos.draw(count, round(rebuilt * recipe.warped_share))
        codes, labels = photos.codes[rebuilt:], photos.labels[rebuilt:]
        own = self.encode(photos.images)
        with torch.autocast(own.device.type, enabled=False):
            # A quarter get no hint, as no fake does when it is drawn.
            hints = (2 * torch.rand_like(codes[:, :1]) - 0.5).clamp(0, 1) * recipe.hint
            hints = hints * self.photos.plenty
            expected = prior.expected(codes, labels)
            noise = torch.randn(len(codes), prior.noise_size, device=own.device)
            drawn = prior.as_maps(
                expected
                + hints.sqrt() * (as_rows(own[rebuilt:]) - expected)
                + (1 - hints).sqrt() * prior.deviations(noise, labels)
            )
        changes = arranger(codes, drawn, self.generator.one_hot[labels])
        images = _decode(decoder, photos, torch.cat([own[:rebuilt], drawn + changes]))
        shown = torch.cat([hints.new_ones(rebuilt), recipe.weights.hinted * hints[:, 0]])
        return Fakes(photos, images, shown, changes)

    @torch.no_grad()
    def encode(self, images: Tensor) -> Tensor:
        """The encoder stays as the warm start left it, so that the prior stays true."""
        return _sampled(*self.encoder.eval()(images))

    def _guide_loss(self, fake: Tensor, real: Tensor, shown: Tensor) -> Tensor:
        weights = self.recipe.weights
        ours, theirs = self.photos.guide(fake), self.photos.guide(real)
        maps = [losses.aligned(a, b, shown) for a, b in zip(ours[1:], theirs[1:], strict=True)]
        found = losses.guide_distance(ours, theirs)
        return weights.guide * found + weights.guide_maps * torch.stack(maps).sum()

    def _train_critics(
        self,
        fake: Tensor,
        real: Tensor,
        fake_stages: list[Tensor],
        real_stages: list[Tensor],
        classes: Tensor,
        lr_scale: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor]:
        count, both, fake = len(real), classes.repeat(2, 1), fake.detach()
        stages = [torch.cat([a, b.detach()]) for a, b in zip(real_stages, fake_stages, strict=True)]
        hinge = torch.stack(
            [
                (1 - scores[:count]).relu().mean() + (1 + scores[count:]).relu().mean()
                for scores in self.feature_critic(stages, both)
            ]
        ).sum()
        scores = self.critic(torch.cat([real, fake]), both)
        distance = scores[:count].mean() - scores[count:].mean()
        few = max(1, count // 4)
        between = torch.lerp(real[-few:], fake[-few:], torch.rand(few, 1, 1, 1, device=real.device))
        penalty = gradient_penalty(
            self.critic, between, classes[-few:], one_sided=True, piecewise_linear=True
        )
        loss = hinge + PIXEL_CRITIC_SHARE * (self.recipe.penalty_weight * penalty - distance)
        # The critics keep some pace to the end, or the generator would outrun them.
        self.critic_optimiser.minimise(loss, 0.3 + 0.7 * lr_scale)
        return distance, penalty, hinge

    @torch.no_grad()
    def _average(self) -> None:
        averaged: list[Tensor] = list(self.generator.parameters())
        trained: list[Tensor] = [*self.arranger.parameters(), *self.decoder.parameters()]
        torch._foreach_lerp_(averaged, trained, self.ema_rate)


def _sampled(mean: Tensor, log_variance: Tensor) -> Tensor:
    return mean + torch.randn_like(mean) * (log_variance / 2).exp()


def _decode(decoder: Decoder, photos: Batch, layouts: Tensor) -> Tensor:
    grain = torch.randn(len(layouts), math.prod(GRAIN), device=layouts.device)
    layouts = layouts.contiguous(memory_format=torch.channels_last)
    return decoder(photos.codes, layouts, grain, photos.warped)
