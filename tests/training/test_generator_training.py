import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from neverreal.errors import NeverrealError
from neverreal_training.data.dataset import Images
from neverreal_training.engine import devices, loop
from neverreal_training.generators.collapse import collapse_warnings
from neverreal_training.generators.mixture import counts_by_variety, fit_prior_by_appearance
from neverreal_training.generators.novelty import widen_until_novel
from neverreal_training.generators.prior import Prior
from neverreal_training.generators.trained import WEIGHTS, TrainedGenerator, train_generator
from neverreal_training.recipes import RECIPES

SMOKE = RECIPES["smoke"].generator
BRIEF = replace(SMOKE, warm_steps=6, adversarial_steps=4)


class Killed(Exception):
    pass


def test_fakes_take_their_class_colour_and_the_run_is_recorded(tiny_dataset, make_context, device):
    job = make_context(device=device)
    generator = train_generator(tiny_dataset.train, replace(SMOKE, warm_steps=160), job)
    fakes = TrainedGenerator.load(job.folder, torch.device("cpu")).draw(8, seed=1)

    def centre_colours(images):
        middles = images.pixels[:, 30:34, 30:34].mean((1, 2))
        return np.stack([middles[images.labels == label].mean(0) for label in range(3)])

    gaps = np.linalg.norm(
        centre_colours(fakes)[:, None] - centre_colours(tiny_dataset.train), axis=2
    )
    assert gaps.argmin(1).tolist() == [0, 1, 2]
    assert np.abs(generator.draw(8, seed=1).pixels.astype(int) - fakes.pixels).max() <= 2
    log = [json.loads(line) for line in (job.folder / "log.jsonl").read_text().splitlines()]
    assert (log[0]["phase"], log[-1]["phase"], log[-1]["step"]) == ("warm", "adversarial", 166)
    assert (job.folder / "samples-000166.png").exists()
    assert not (job.folder / loop.CHECKPOINT).exists()


@pytest.mark.parametrize("killed_at", [0.3, 0.5, 0.9])
def test_an_interrupted_run_ends_with_the_same_weights_and_log(
    tiny_dataset, make_context, monkeypatch, device, killed_at
):
    whole = make_context("whole", device=device)
    train_generator(tiny_dataset.train, BRIEF, whole)

    def kill(fraction):
        if fraction > killed_at:
            raise Killed

    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    with pytest.raises(Killed):
        train_generator(tiny_dataset.train, BRIEF, make_context(device=device, progress=kill))
    fractions = []
    resumed = make_context(device=device, progress=fractions.append)
    train_generator(tiny_dataset.train, BRIEF, resumed)

    assert fractions[0] > killed_at
    for name in (WEIGHTS, loop.LOG):
        assert (resumed.folder / name).read_bytes() == (whole.folder / name).read_bytes()


def test_progress_comes_at_every_step_however_rare_the_log_lines(
    tiny_dataset, make_context, monkeypatch
):
    monkeypatch.setattr(loop, "LOG_LINES_PER_PHASE", 1)
    fractions = []
    train_generator(tiny_dataset.train, BRIEF, make_context(progress=fractions.append))
    assert fractions == pytest.approx(np.cumsum([0.5] * 6 + [1] * 4) / 7)


def test_a_slow_run_writes_more_sheets_and_ends_with_the_same_weights(
    tiny_dataset, make_context, monkeypatch, device
):
    quick, slow = (make_context(name, device=device) for name in ("quick", "slow"))
    for job, seconds in ((quick, float("inf")), (slow, 0)):
        monkeypatch.setattr(loop, "PREVIEW_SECONDS", seconds)
        train_generator(tiny_dataset.train, BRIEF, job)

    def sheets(job):
        return sorted(int(path.stem[-6:]) for path in job.folder.glob("samples-*.png"))

    assert (sheets(quick), sheets(slow)) == ([3, 6, 8, 10], [3, 6, 7, 8, 9, 10])
    assert (slow.folder / WEIGHTS).read_bytes() == (quick.folder / WEIGHTS).read_bytes()


def test_another_seed_gives_other_weights(tiny_dataset, make_context):
    first, second = (
        train_generator(tiny_dataset.train, BRIEF, make_context(str(seed), seed)).draw(1, 0).pixels
        for seed in (0, 1)
    )
    assert (first != second).any()


def test_the_reference_method_trains(tiny_dataset, make_context, device):
    narrow = replace(
        RECIPES["reference"].generator,
        generator_widths=(8,),
        critic_widths=(4, 4),
        batch=4,
        adversarial_steps=2,
        growth=0,
    )
    job = make_context(device=device)
    assert len(train_generator(tiny_dataset.train, narrow, job).draw(2, 0)) == 6
    assert json.loads((job.folder / loop.LOG).read_text().splitlines()[-1])["penalty"] > 0


def test_bf16_trains_where_it_is_chosen(tiny_dataset, make_context, monkeypatch):
    monkeypatch.setenv("NEVERREAL_BF16", "1")
    devices.uses_bf16.cache_clear()
    try:
        halved = train_generator(tiny_dataset.train, BRIEF, make_context("bf16")).draw(2, 0).pixels
    finally:
        monkeypatch.setenv("NEVERREAL_BF16", "0")
        devices.uses_bf16.cache_clear()
    full = train_generator(tiny_dataset.train, BRIEF, make_context("fp32")).draw(2, 0).pixels
    devices.uses_bf16.cache_clear()
    assert 0 < np.abs(halved.astype(int) - full).mean() < 25


def test_a_non_finite_loss_stops_the_run_and_leaves_no_weights(tiny_dataset, make_context):
    job = make_context()
    with pytest.raises(NeverrealError, match=r"diverged.*warm phase"):
        train_generator(tiny_dataset.train, replace(BRIEF, warm_lr=1e30), job)
    assert not (job.folder / WEIGHTS).exists()


def test_one_photograph_in_a_class_is_enough_to_run(tiny_dataset, make_context):
    photos = tiny_dataset.train.take(np.unique(tiny_dataset.train.labels, return_index=True)[1])
    assert len(train_generator(photos, BRIEF, make_context()).draw(2, 0)) == 6


def test_a_collapsed_class_is_named(tiny_dataset):
    photos = tiny_dataset.train
    pixels = photos.pixels.copy()
    pixels[photos.labels == 1] = pixels[photos.labels == 1][0]
    (warning,) = collapse_warnings(Images(pixels, photos.labels, photos.groups), photos)
    assert "collapsed on class {ban}" in warning.format("apple", "{ban}", "orange")
    assert collapse_warnings(photos, photos) == ()


@pytest.mark.parametrize("name", ["cuda:99", "tpu", "cuda:x"])
def test_an_unusable_device_is_an_error(name):
    with pytest.raises(NeverrealError, match=name):
        devices.resolve_device(name)


@pytest.mark.parametrize(("components", "widened"), [(20, True), (1, False)])
def test_only_a_prior_that_replays_the_photographs_is_widened(components, widened):
    """Here a latent is a picture, and the photographs are standard normal."""
    random = torch.Generator().manual_seed(0)
    codes, prior = torch.randn(20, 48, generator=random), Prior(1, components, 48)
    if widened:
        prior.set_class(0, torch.ones(20) / 20, codes, 1e-2 * torch.eye(48).repeat(20, 1, 1))
    else:
        codes[10:] = codes[:10] + 0.1  # as a film's frames are, each near another

    def pictures(latents):
        pixels = (128 + 30 * latents).clamp(0, 255).byte().view(-1, 4, 4, 3).numpy()
        return Images(pixels, np.zeros(len(pixels), int), np.arange(len(pixels)))

    def draw(count, seed):
        noise = torch.randn(count, 49, generator=random)
        return pictures(prior(noise, torch.zeros(count, dtype=torch.long)))

    before = prior.spread_within_classes()
    generator = SimpleNamespace(class_count=1, draw=draw)
    widen_until_novel(
        generator, pictures(codes), lambda share: prior.widen(share * before), SMOKE.widenings
    )
    assert before.trace().item() == pytest.approx(
        codes.var(0).sum().item() if widened else 48, rel=0.1
    )
    growth = prior.spread_within_classes().trace() / before.trace()
    assert growth.item() == pytest.approx(1.8 if widened else 1, rel=1e-3)


def flat_pictures(levels, labels):
    pixels = np.array(levels, np.uint8).reshape(-1, 1, 1, 1) * np.ones((16, 16, 3), np.uint8)
    return Images(pixels, np.array(labels), np.arange(len(labels)))


def test_more_varied_classes_get_smaller_components_down_to_a_floor():
    photos = flat_pictures([0, 20] * 48 + [0, 28] * 48 + [0, 200] * 48, np.arange(288) // 96)
    assert counts_by_variety(photos, 32) == {0: 3, 1: 6, 2: 8}


def test_components_by_appearance_keep_unlike_pictures_apart_however_near_their_codes():
    photos = flat_pictures([0, 0, 0, 255] * 16, [0] * 64)
    white = torch.tensor([0.0, 0, 0, 1] * 16)
    codes = torch.stack([torch.linspace(-9, 9, 64), white], 1)
    prior = Prior(class_count=1, components=2, latent_size=2)
    fit_prior_by_appearance(prior, codes, torch.zeros_like(codes), photos, each=32)
    torch.manual_seed(0)
    whiteness = prior.sample(torch.zeros(4000, dtype=torch.long))[:, 1]
    assert not ((whiteness > 0.1) & (whiteness < 0.9)).any()
    assert float(whiteness.mean()) == pytest.approx(0.25, abs=0.03)


def test_a_refined_prior_copes_with_a_lone_picture_and_with_identical_ones(
    tiny_dataset, make_context
):
    pixels = tiny_dataset.train.pixels[[0] + [1] * 70 + [2, 3]]
    photos = Images(pixels, np.array([0] + [1] * 70 + [2, 2]), np.arange(73))
    generator = train_generator(
        photos, replace(BRIEF, component_photographs=32, prior_by_appearance=True), make_context()
    )
    assert generator.module.shape["components"] == 2
    assert generator.module.prior.sample(torch.arange(3).repeat(50)).isfinite().all()
