from dataclasses import replace
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from neverreal_training.classifiers.train import train_classifier
from neverreal_training.engine.optimiser import Optimiser, hidden_weights, orthogonalise
from neverreal_training.generators.layers import CompactCritic, ConditionalBatchNorm
from neverreal_training.generators.penalty import gradient_penalty
from neverreal_training.generators.prior import Prior
from neverreal_training.generators.scratch.generator import ScratchGenerator
from neverreal_training.generators.scratch.reference import (
    ConvPool,
    ReferenceCritic,
    ReferenceGenerator,
    UpsampleConv,
)
from neverreal_training.generators.scratch.steps import CRITICS
from neverreal_training.recipes import RECIPES


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def count(module):
    return sum(parameter.numel() for parameter in module.parameters())


def test_reference_networks_have_the_original_sizes():
    recipe = RECIPES["reference"].generator
    generator = ReferenceGenerator(recipe.latent_size, recipe.generator_widths, 3, 64)
    assert count(generator) == 1_509_507
    assert count(ReferenceCritic(recipe.critic_widths, 3)) == 4_860_609


def test_reference_settings_are_the_original_ones():
    recipe = RECIPES["reference"]
    gan = recipe.generator
    assert (recipe.protocol, recipe.seeds) == ("shared", 1)
    assert (gan.generator_lr, gan.critic_lr, gan.penalty_weight) == (1e-4, 2e-4, 10)
    assert (gan.critic_steps, gan.steps(3900)) == (3, (0, 2033))


@pytest.mark.parametrize(("dtype", "error"), [(torch.float64, 1e-12), (torch.bfloat16, 0.03)])
def test_folded_convolutions_equal_the_plain_ones(dtype, error):
    torch.manual_seed(0)
    features = torch.randn(2, 3, 8, 8, dtype=dtype)
    up, down = UpsampleConv(3, 4, 3, padding=1).to(dtype), ConvPool(3, 4, 3, padding=1).to(dtype)
    assert_close = partial(torch.testing.assert_close, rtol=0, atol=error)
    upsampled = F.interpolate(features, scale_factor=2)
    assert_close(up(features), F.conv2d(upsampled, up.weight, up.bias, padding=1))
    convolved = F.conv2d(features, down.weight, down.bias, padding=1)
    assert_close(down(features), F.avg_pool2d(convolved, 2))


@pytest.mark.parametrize("network", CRITICS.values())
def test_the_fast_penalty_equals_autograds_for_every_critic_that_uses_it(network):
    assert_penalty_equals_autograds(network((4, 6, 8), 3).double(), piecewise_linear=True)


@pytest.mark.parametrize(
    "stage",
    [nn.GELU(), nn.SiLU(), nn.Conv2d(4, 4, 3, groups=2), nn.Conv2d(4, 4, 3, stride=2, padding=1)],
)
def test_the_penalty_is_right_for_any_critic(stage):
    critic = CompactCritic((4, 6, 8), 3)
    critic.body[0].append(stage)
    assert_penalty_equals_autograds(critic.double())


def assert_penalty_equals_autograds(critic, **options):
    images = torch.randn(3, 3, 32, 32, dtype=torch.float64, requires_grad=True)
    classes = torch.eye(3, dtype=torch.float64)
    (slope,) = torch.autograd.grad(critic(images, classes).sum(), images, create_graph=True)
    plain = (slope.flatten(1).norm(dim=1) - 1).square().mean()
    ours = gradient_penalty(critic, images, classes, one_sided=False, **options)

    def gradients(loss):
        return torch.autograd.grad(loss, list(critic.parameters()), materialize_grads=True)

    torch.testing.assert_close(ours, plain)
    torch.testing.assert_close(gradients(ours), gradients(plain))


def test_folded_batch_norm_equals_normalising_then_scaling():
    layer = ConditionalBatchNorm(4, 2)
    torch.nn.init.normal_(layer.scale)
    torch.nn.init.normal_(layer.shift)
    features, classes = torch.randn(2, 4, 3, 3) * 3 + 1, torch.eye(2)
    layer(features, classes)
    layer.eval()
    expected = layer.norm(features) * layer.scale[..., None, None] + layer.shift[..., None, None]
    torch.testing.assert_close(layer(features, classes), expected)


def test_prior_draws_each_component_by_its_weight():
    prior = Prior(class_count=2, components=3, latent_size=1)
    weights, means = torch.tensor([0.2, 0.8]), torch.tensor([[-10.0], [10.0]])
    prior.set_class(1, weights, means, torch.full((2, 1, 1), 0.25))
    fitted = prior.sample(torch.ones(5000, dtype=torch.long))
    untouched = prior.sample(torch.zeros(5000, dtype=torch.long))
    assert float((fitted < 0).float().mean()) == pytest.approx(0.2, abs=0.02)
    assert float(fitted[fitted > 0].std()) == pytest.approx(0.5, abs=0.03)
    assert float(untouched.std()) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("networks", ["compact", "reference"])
@pytest.mark.parametrize("size", [32, 64, 128])
def test_generators_draw_every_size(networks, size):
    generator = ScratchGenerator(networks, 4, (8, 8, 4, 4), 2, size, 1).eval()
    assert generator(torch.randn(2, 5), torch.arange(2)).shape == (2, size, size, 3)


@pytest.mark.parametrize("shape", [(8, 40), (40, 8)])
def test_orthogonalising_levels_the_singular_values(shape):
    values = torch.linalg.svdvals(orthogonalise(torch.randn(shape) * 1e-3).float())
    assert values.min() > 0.6 and values.max() < 1.3


def test_optimiser_is_adam_where_nothing_is_hidden():
    ours, theirs = (torch.nn.Parameter(torch.arange(4.0)) for _ in range(2))
    optimiser = Optimiser([ours], [], 0.2, (0.5, 0.9))
    adam = torch.optim.Adam([theirs], 0.1, (0.5, 0.9))
    for _ in range(3):
        optimiser.minimise(ours.sin().sum(), torch.tensor(0.5))
        adam.zero_grad()
        theirs.sin().sum().backward()
        adam.step()
    torch.testing.assert_close(ours, theirs)


def test_a_timm_networks_kernels_decay(tiny_dataset, make_context):
    def norm(weight_decay):
        recipe = replace(RECIPES["smoke"].classifier, steps=3, weight_decay=weight_decay)
        context = make_context(str(weight_decay))
        model = train_classifier(
            [tiny_dataset.train], recipe.with_network("test_resnet", False), context
        )
        return sum(kernel.norm().item() for kernel in hidden_weights(model))

    assert norm(100) < 0.9 * norm(0)
