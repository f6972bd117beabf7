"""What each arm is given, checked on the jobs themselves."""

import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from neverreal.errors import NeverrealError
from neverreal_training.data.load import load_dataset
from neverreal_training.engine import loop
from neverreal_training.recipes import RECIPES
from neverreal_training.runs.executors import Finished, cluster, worker
from neverreal_training.runs.job import Placement
from neverreal_training.study import jobs
from neverreal_training.study.inputs import Inputs, Settings
from neverreal_training.study.model_plan import plan_model
from neverreal_training.study.plan import plan_study
from neverreal_training.study.results import Answers

ON_ONE_THREAD = Placement("cpu", 1)
MATCHED = Settings(RECIPES["smoke"], "matched")
SHARED = replace(MATCHED, protocol="shared")
AUDIT = replace(MATCHED, protocol="audit")


@pytest.fixture(scope="module")
def dataset(tiny_folder):
    """16, 16 and 6 training photographs."""
    whole = load_dataset(tiny_folder, 32)
    return replace(whole, train=whole.train.take(np.arange(38)))


@pytest.fixture(scope="module")
def trained(dataset, tmp_path_factory):
    root = tmp_path_factory.mktemp("generator")
    do("generator-n8-s0", Inputs(MATCHED, dataset), root)
    shutil.copytree(root / "generator-n8-s0", root / "generator-s0")
    shutil.copytree(root / "generator-n8-s0", root / "replay-n8-s0")
    (root / "replay-n8-s0/record.json").write_text("{}")
    return root


@pytest.fixture
def root(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "jobs")


@pytest.fixture(autouse=True)
def same_threads_afterwards():
    threads = torch.get_num_threads()
    yield
    torch.set_num_threads(threads)


def planned(name, inputs):
    plan = plan_study(inputs, [8], [0]) + plan_model(inputs, 8, 0)
    return next(job for job in plan if job.name == name)


def do(name, inputs, root):
    jobs.run(planned(name, inputs), ON_ONE_THREAD, inputs, root, lambda fraction: None)
    return root / name


def as_noise(images):
    noise = np.random.default_rng(0).integers(0, 256, images.pixels.shape, np.uint8)
    return replace(images, pixels=noise)


def test_photographs_reach_the_synthetic_arm_only_through_the_generator(
    dataset, trained, tmp_path, monkeypatch
):
    """With the generator held fixed, turning every photograph to noise changes no weight."""
    noise = replace(dataset, **{s: as_noise(getattr(dataset, s)) for s in ("train", "val", "test")})
    learned, train_classifier = [], jobs.arms.train_classifier

    def keep(*arguments, **options):
        learned.append(train_classifier(*arguments, **options))
        return learned[-1]

    monkeypatch.setattr(jobs.arms, "train_classifier", keep)

    def weights(data, root):
        shutil.copytree(trained, root)
        inputs, found = Inputs(MATCHED, data), {}
        do("folds-n8-s0", inputs, root)
        for arm in ("synthetic", "real", "mixed"):
            do(f"served-{arm}-n8-s0", inputs, root)
        model = do("export-n8-s0", inputs, root) / "model"
        for arm in ("synthetic", "real"):
            do(f"classifier-{arm}-n8-s0", inputs, root)
            state = learned[-1].state_dict().values()
            found["study", arm] = [tensor.numpy().tobytes() for tensor in state]
            found["served", arm] = (model / f"classifier-{arm}.onnx").read_bytes()
        return found

    before, after = weights(dataset, tmp_path / "photographs"), weights(noise, tmp_path / "noise")
    unchanged = {key for key in before if before[key] == after[key]}
    assert unchanged == {("study", "synthetic"), ("served", "synthetic")}


@pytest.fixture
def given(monkeypatch):
    """Records, in place of training, what each job would learn from."""
    calls = {}

    def classifier(sources, recipe, job):
        same = (recipe, job.seed, job.mirror)
        calls[job.folder.name] = SimpleNamespace(sources=sources, same=same)
        return SimpleNamespace(probabilities=lambda pixels: np.ones((len(pixels), 3)))

    def generator(photos, recipe, job):
        calls[job.folder.name] = SimpleNamespace(sources=[photos], mirror=job.mirror)

    monkeypatch.setattr(jobs.arms, "train_classifier", classifier)
    monkeypatch.setattr(jobs.generators, "train_generator", generator)
    return calls


def arms(inputs, root, given):
    names = [f"classifier-{arm}-n8-s0" for arm in ("real", "synthetic", "mixed")]
    for name in names:
        do(name, inputs, root)
    real, synthetic, mixed = (given[name] for name in names)
    assert real.same == synthetic.same == mixed.same
    for alone, half in zip(real.sources + synthetic.sources, mixed.sources, strict=True):
        assert np.array_equal(alone.pixels, half.pixels)
    return mixed.sources


def counts(images):
    return np.bincount(images.labels).tolist()


def test_matched_gives_the_generator_the_real_arms_photographs(dataset, root, given):
    photographs, fakes = arms(Inputs(MATCHED, dataset), root, given)
    do("generator-n8-s0", Inputs(MATCHED, dataset), root)
    assert np.array_equal(given["generator-n8-s0"].sources[0].pixels, photographs.pixels)
    assert counts(photographs) == [8, 8, 6]
    assert counts(fakes) == [MATCHED.recipe.fakes_per_class] * 3


@pytest.mark.parametrize(("room", "drawn"), [(20, 20), (1, 8)])
def test_fakes_are_bounded_by_memory_but_not_below_the_size(room, drawn, dataset, root, given):
    recipe = replace(MATCHED.recipe, fakes_bytes=room * 3 * 32 * 32 * 3)
    do("classifier-synthetic-n8-s0", Inputs(replace(MATCHED, recipe=recipe), dataset), root)
    assert counts(given["classifier-synthetic-n8-s0"].sources[0]) == [drawn] * 3


def test_shared_sets_as_many_fakes_against_the_photographs(dataset, root, given):
    photographs, fakes = arms(Inputs(SHARED, dataset), root, given)
    do("generator-s0", Inputs(SHARED, dataset), root)
    assert counts(given["generator-s0"].sources[0]) == [16, 16, 6]
    assert counts(photographs) == counts(fakes) == [8, 8, 6]


def test_an_audit_learns_from_all_the_images_given(dataset, root, given):
    synthetic = as_noise(dataset.test)
    _, fakes = arms(Inputs(AUDIT, dataset, synthetic), root, given)
    assert np.array_equal(fakes.pixels, synthetic.pixels)


def test_options_reach_every_job(dataset, root, given):
    timm = MATCHED.recipe.classifier.with_network("resnet18", pretrained=True)
    recipe = replace(MATCHED.recipe, classifier=timm)
    settings = replace(MATCHED, recipe=recipe, mirror=False, split="val")
    arms(Inputs(settings, dataset), root, given)
    do("generator-n8-s0", Inputs(settings, dataset), root)
    used, _, mirror = given["classifier-real-n8-s0"].same
    assert (used.network, used.pretrained) == ("resnet18", True)
    assert mirror is given["generator-n8-s0"].mirror is False
    run = Answers.model_validate_json((root / "classifier-real-n8-s0/record.json").read_bytes())
    assert len(run.predictions) == len(dataset.val) != len(dataset.test)


def test_a_device_that_cannot_be_used_is_an_error(dataset):
    with pytest.raises(NeverrealError, match="cuda:99"):
        jobs.inspect_machine(Inputs(MATCHED, dataset), "cuda:99")


def test_a_job_moved_to_another_machine_midway_ends_the_same(
    dataset, trained, tmp_path, monkeypatch
):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(worker, "_PROGRESS_SECONDS", 0)
    name, inputs = "generator-n8-s0", Inputs(MATCHED, dataset)
    work = (jobs.__name__, planned(name, inputs), ON_ONE_THREAD)
    news = list(cluster._run_elsewhere(*work, inputs, {}))
    for _, files in news[: len(news) * 3 // 4]:  # the rest went down with the first machine
        cluster._write(tmp_path, files)

    sent = {f"{name}/{path.name}": path.read_bytes() for path in (tmp_path / name).iterdir()}
    resumed = list(cluster._run_elsewhere(*work, inputs, sent))
    for _, files in resumed:
        cluster._write(tmp_path, files)
    assert isinstance(resumed[-1][0], Finished)
    assert len(resumed) < len(news) / 2
    moved, undisturbed = (
        {path.name: path.read_bytes() for path in (root / name).iterdir()}
        for root in (tmp_path, trained)
    )
    assert moved == undisturbed


def test_a_network_that_cannot_take_the_images_is_refused_before_any_work(dataset):
    classifier = replace(MATCHED.recipe.classifier, batch=2).with_network("inception_v3", False)
    settings = replace(MATCHED, recipe=replace(MATCHED.recipe, classifier=classifier))
    with pytest.raises(NeverrealError, match="inception_v3 cannot train on 32-pixel images"):
        jobs.inspect_machine(Inputs(settings, dataset), "cpu")


def test_there_are_never_fewer_fakes_than_photographs(dataset, root, given):
    settings = replace(MATCHED, recipe=replace(MATCHED.recipe, fakes_per_class=3))
    do("classifier-synthetic-n8-s0", Inputs(settings, dataset), root)
    assert counts(given["classifier-synthetic-n8-s0"].sources[0]) == [8] * 3


def test_topping_up_gives_fakes_to_the_small_class_alone(dataset, root, given):
    uneven = replace(dataset, train=dataset.train.take(np.arange(35)))
    do("classifier-topped_up-n8-s0", Inputs(MATCHED, uneven), root)
    photographs, second = given["classifier-topped_up-n8-s0"].sources
    assert (counts(photographs), counts(second)) == ([8, 8, 3], [8, 8, 32])
    assert np.array_equal(second.pixels[second.labels < 2], photographs.pixels[:16])


def test_an_audit_takes_fakes_for_some_classes(dataset, root, given):
    inputs = Inputs(AUDIT, dataset, as_noise(dataset.test.take(np.arange(20, 30))))
    planned_arms = {job.arm for job in plan_study(inputs, [8], [0])} - {None}
    assert planned_arms == {"real", "mixed", "probe", "probe_mixed"}
    do("classifier-mixed-n8-s0", inputs, root)
    assert counts(given["classifier-mixed-n8-s0"].sources[1]) == [8, 8, 10]
