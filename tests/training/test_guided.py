from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import neverreal
from neverreal.errors import NeverrealError
from neverreal_training import Training
from neverreal_training.data.dataset import Images
from neverreal_training.engine import loop
from neverreal_training.engine.backbones import frozen_backbone
from neverreal_training.engine.devices import mixed_precision
from neverreal_training.engine.hub import RESNET
from neverreal_training.export.convert import convert
from neverreal_training.generators import choice
from neverreal_training.generators.guided import losses, views
from neverreal_training.generators.guided.guides import PretrainedStages
from neverreal_training.generators.guided.layouts import LayoutPrior
from neverreal_training.generators.guided.photographs import Photographs
from neverreal_training.generators.guided.train import build
from neverreal_training.generators.trained import WEIGHTS, train_generator
from neverreal_training.recipes import RECIPES
from tests.study.analysis_fixtures import textures


class Killed(Exception):
    pass


def test_an_interrupted_run_ends_with_the_same_weights(
    tiny_dataset, make_context, monkeypatch, guided, device
):
    whole = make_context("whole", device=device)
    train_generator(tiny_dataset.train, guided, whole)
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(loop, "PREVIEW_SECONDS", 0)
    for share in (0.3, 0.9):  # once in each phase

        def kill(fraction, share=share):
            if fraction > share:
                raise Killed

        with pytest.raises(Killed):
            train_generator(tiny_dataset.train, guided, make_context(device=device, progress=kill))
    resumed = make_context(device=device)
    train_generator(tiny_dataset.train, guided, resumed)
    assert (resumed.folder / WEIGHTS).read_bytes() == (whole.folder / WEIGHTS).read_bytes()


@pytest.mark.parametrize("size", [32, pytest.param(128, marks=pytest.mark.slow)])
def test_other_sizes_train_on_a_lone_picture_and_on_blank_ones(make_context, guided, size):
    photos = textures([1, 2, 3], 0, side=size)
    photos.pixels[1:3] = 255
    assert train_generator(photos, guided, make_context()).draw(2, 0).pixels.shape[:2] == (6, size)


@pytest.mark.parametrize("family", ["scratch", "guided"])
def test_a_withheld_class_leaves_no_trace_and_the_rest_export_unchanged(
    tiny_dataset, make_context, guided, family
):
    recipe = guided if family == "guided" else replace(RECIPES["smoke"].generator, warm_steps=4)
    whole = train_generator(tiny_dataset.train, recipe, make_context()).module
    noise, labels = torch.randn(6, whole.noise_size), torch.arange(3).repeat(2)
    part, none = whole.without([1]), whole.without([0, 1, 2])
    assert torch.equal(part(noise, labels)[labels != 1], whole(noise, labels)[labels != 1])
    assert torch.equal(part(noise, labels * 0 + 1), none(noise, labels * 0))
    assert (part(noise[4:5], labels[4:5]).int() - part(noise, labels)[4]).abs().max() <= 1
    if family == "guided":
        assert len(convert("generator", part, {"noise": noise, "label": labels}, "image", 1)) == 2

    before = whole(noise, labels)
    whole.widen(1, 0.5)
    assert (whole(noise, labels) != before).flatten(1).any(1).tolist() == (labels == 1).tolist()


def test_the_rewritten_stages_are_the_pretrained_networks(guided):
    images = torch.rand(2, 3, 64, 64) * 2 - 1
    original = frozen_backbone(RESNET, 64, images.device)
    wanted = original.model.forward_intermediates(original.prepared(images), indices=[3])[1][0]
    with mixed_precision(images.device):
        found = PretrainedStages(images).unscaled(images)[-1]
    assert (found - wanted).norm() < 0.05 * wanted.norm()


def test_only_flips_that_leave_the_classes_alike_are_used(tiny_dataset, make_context, guided):
    anyhow = torch.randn(50, 3, 8, 8, generator=torch.Generator().manual_seed(0))
    sky = anyhow + torch.linspace(2, -2, 8)[:, None]
    assert views.symmetries([anyhow], lambda x: x.flatten(1)) == list(views.FLIPS)
    assert views.symmetries([anyhow, sky], lambda x: x.flatten(1)) == [views.FLIPS[0]]
    assert Photographs(tiny_dataset.train, guided, make_context(mirror=False)).flips == []


@pytest.mark.parametrize("shape", [(2, 40, 8), (2, 8, 40)])
def test_the_bag_losses_ignore_position_and_nothing_else(shape):
    bags, others = torch.randn(2, *shape, generator=torch.Generator().manual_seed(0))
    for distance in (losses.moment_distance, losses.patch_distance):
        assert distance(bags.flip(1), bags) < 0.01 < 0.3 < distance(others, bags)


def test_the_pyramid_is_what_interpolation_gives():
    images = torch.randn(1, 3, 32, 32)
    details, colours = losses.Pyramid(32)(images)
    assert torch.allclose(colours, F.avg_pool2d(images, 2), atol=1e-5)
    blurred = F.interpolate(colours, scale_factor=2, mode="bilinear")
    assert torch.allclose(details[0], images - blurred, atol=1e-5)


def test_the_layout_prior_has_its_views_spread_but_too_few_directions_for_its_photographs():
    torch.manual_seed(0)
    labels, codes = torch.arange(2).repeat(300), torch.randn(600, 3)
    layouts = torch.randn(600, 64) * torch.linspace(0.1, 2, 64) + 3 * labels[:, None]
    prior = LayoutPrior(2, 3, channels=1, rank=8)
    prior.fit(layouts, codes, labels, counts=[6, 50], borrowed=3)
    assert prior.directions.any(2).sum(1).tolist() == [3, 8]
    drawn = prior(torch.randn(600, prior.noise_size), codes, labels).flatten(1)
    assert drawn[labels == 1].mean().item() == pytest.approx(3, abs=0.05)
    assert torch.allclose(drawn.std(0), layouts.std(0), rtol=0.15)


def turntable():
    """A spot that goes round on white, in small steps."""
    y, x = np.mgrid[:32, :32]
    angles = np.linspace(0, 2 * np.pi, 120)[:, None, None]
    spots = np.hypot(x - 16 - 8 * np.cos(angles), y - 16 - 8 * np.sin(angles)) < 6
    pixels = np.where(spots[..., None], np.uint8([200, 30, 40]), np.uint8(255))
    return Images(pixels, np.zeros(120, int), np.arange(120))


def test_auto_chooses_from_the_images_and_falls_back_without_the_hub(monkeypatch):
    varied = textures([20, 20], 0)
    monkeypatch.setattr(choice, "weights_file", lambda name: "weights")
    assert choice.choose_family(varied, "auto", "fast").family == "guided"
    assert choice.choose_family(varied, "auto", "reference").family == "scratch"
    assert choice.choose_family(turntable(), "auto", "fast").family == "scratch"
    assert choice.choose_family(turntable().take(slice(0, 120, 15)), "auto", "fast")[0] == "guided"

    monkeypatch.setattr(choice, "weights_file", lambda name: None)
    family, reason = choice.choose_family(varied, "auto", "fast")
    assert family == "scratch" and "could not be downloaded" in reason
    with pytest.raises(NeverrealError, match="use --generator scratch"):
        choice.choose_family(varied, "guided", "fast")


@pytest.mark.slow
def test_a_guided_model_names_its_backbone_and_keeps_image_i_of_a_seed(
    tiny_folder, tmp_path, guided
):
    options = {"recipe": "smoke", "generator": "guided", "size": 32, "quiet": True}
    model = neverreal.load(Training(tiny_folder, tmp_path / "run", **options).run())
    card = model.manifest.generator
    assert (card.family, [each.name for each in card.backbones]) == ("guided", [RESNET])
    assert 0 <= card.membership_auc <= 1
    many, one = (model.draw([(1, 3, images)]) for images in (range(70), range(65, 66)))
    assert np.abs(many[65].astype(int) - one[0]).max() <= 1


def test_an_outlier_gets_no_component_to_itself(make_context, guided):
    photos = textures([16, 16, 16], 0, side=64)
    photos.pixels[0] = (255, 0, 255)
    for least, alone in ((0, True), (guided.least_component, False)):
        recipe = replace(guided, least_component=least, symmetries=False)
        weights = build(photos, recipe, make_context()).generator.codes._weights()
        assert bool(weights[weights > 0].min() * 16 < 2) == alone
