"""A whole model from its jobs. A tiny untrained transformer stands in for DINOv2."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch

import neverreal
from neverreal.errors import InvalidRequest, NeverrealError
from neverreal_training.classifiers.pretrained import backbone
from neverreal_training.classifiers.served import ServedClassifier
from neverreal_training.classifiers.served_recipe import PretrainedRecipe
from neverreal_training.data.load import load_dataset
from neverreal_training.engine import loop
from neverreal_training.engine.backbones import TimmNetwork
from neverreal_training.export import model as exporting
from neverreal_training.metrics.records import ReplayCheck
from neverreal_training.recipes import RECIPES
from neverreal_training.report.served import served_rows
from neverreal_training.runs.job import Placement
from neverreal_training.study import jobs, model_plan
from neverreal_training.study.inputs import RECORD, Inputs, Settings
from neverreal_training.study.jobs.context import JobContext
from neverreal_training.study.model_plan import plan_first_model, plan_model
from neverreal_training.study.results import Teaching

SMOKE = RECIPES["smoke"]
TINY = PretrainedRecipe("test_vit", side=48, depth=3, int8_images=8, int8_loss=1)
RECIPE = replace(
    SMOKE,
    generator=replace(SMOKE.generator, warm_steps=4, adversarial_steps=1),
    served=replace(SMOKE.served, steps=12),
    model=replace(
        SMOKE.model, pretrained=TINY, distilled=replace(SMOKE.model.distilled, teacher=TINY)
    ),
)
NOISE = np.random.default_rng(0).integers(0, 256, (8, 64, 64, 3), np.uint8)


@pytest.fixture(scope="module", autouse=True)
def stand_in():
    def untrained(name, pretrained, outputs, size):
        torch.manual_seed(0)
        return TimmNetwork(name, False, outputs, size)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(backbone, "TimmNetwork", untrained)
        for module in (model_plan, jobs.model):
            patch.setattr(module, "weights_file", lambda name: "at hand")
        yield


@pytest.fixture(scope="module")
def inputs(tiny_folder):
    # Without mirroring there are no scenes, so every classifier goes by distance.
    return Inputs(
        Settings(RECIPE, "shared", mirror=False), load_dataset(tiny_folder, 32, detail=56)
    )


def do(inputs, root, *names, progress=lambda fraction: None):
    whole = plan_model(inputs, None, 0)
    plan = {job.name: job for job in whole + plan_first_model(whole)}
    for name in names:
        jobs.run(plan[f"{name}-s0"], Placement("cpu", 1), inputs, root, progress)
    return root / f"{names[-1]}-s0"


def checked(root, **found):
    shutil.copytree(root / "generator-s0", root / "replay-s0", dirs_exist_ok=True)
    (root / "replay-s0" / RECORD).write_text(ReplayCheck(**found).model_dump_json())


@pytest.fixture(scope="module")
def trained(inputs, stand_in, tmp_path_factory):
    root = tmp_path_factory.mktemp("jobs")
    do(inputs, root, "folds", "backbone", "pretrained", "served-real", "export-first", "generator")
    checked(root)
    do(inputs, root, "served-synthetic", "served-mixed", "distilled", "distilled-control", "export")
    return root


@pytest.fixture
def root(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "jobs")


def test_the_first_model_classifies_before_there_is_a_generator(trained, inputs):
    model, test = neverreal.load(trained / "export-first-s0"), inputs.dataset.test
    assert model.default_classifier == "pretrained"
    answers = [model.classes.index(found.label) for found in model.classify_many(test.detail)]
    accuracy = (answers == test.labels).mean()
    assert accuracy >= 0.9
    assert model.manifest.classifiers["pretrained"].accuracies["test"].accuracy == accuracy
    with pytest.raises(InvalidRequest, match="no generator"):
        model.generate("apple")


def test_the_cards_say_what_each_classifier_learned_from(trained):
    cards = neverreal.load(trained / "export-s0").manifest.classifiers
    assert {name: (card.photographs, card.fakes) for name, card in cards.items()} == {
        "synthetic": (0, 96),
        "real": (48, 0),
        "mixed": (48, 96),
        "pretrained": (48, 0),
        "distilled": (48, 18),
    }
    assert [name for name in cards if cards[name].backbones] == ["pretrained", "distilled"]
    assert cards["pretrained"].backbones[0].licence.lower() == "apache-2.0"
    assert cards["pretrained"].image_size == 56
    teaching = Teaching.model_validate_json((trained / "export-s0" / RECORD).read_bytes())
    assert teaching.with_fakes == pytest.approx(
        cards["distilled"].accuracies["test"].balanced_accuracy
    )


def test_fakes_on_a_plain_ground_get_no_scenes_unless_the_photographs_do(inputs, root, monkeypatch):
    plain = inputs.dataset.train
    monkeypatch.setattr(JobContext, "all_fakes", lambda context: plain)
    cluttered = replace(plain, pixels=np.roll(plain.pixels, plain.pixels.shape[1] // 2, (1, 2)))
    for photographs, expected in ((plain, True), (cluttered, False)):
        given = Inputs(
            replace(inputs.settings, mirror=True), replace(inputs.dataset, train=photographs)
        )
        shutil.rmtree(root / "served-synthetic-s0")
        folder = do(given, root, "served-synthetic")
        assert ServedClassifier.load(folder).composed_scenes is expected


def test_every_classifier_knows_what_is_unfamiliar_on_both_runtimes(trained, inputs):
    models = [neverreal.load(trained / "export-s0", runtime=r) for r in ("onnx", "torchscript")]
    for name in models[0].classifiers:
        first, second = (m.classify_many(inputs.dataset.test.detail, name) for m in models)
        for one, other in zip(first, second, strict=True):
            assert one.probabilities == pytest.approx(other.probabilities, abs=0.05)
        assert not any(found.familiar for found in models[0].classify_many(NOISE, name))
        if name != "synthetic":  # these fakes look nothing like the photographs
            assert np.mean([found.familiar for found in first]) >= 0.85


def test_an_int8_answer_does_not_depend_on_its_batch(trained, inputs):
    folder = trained / "export-s0/model"
    graph = onnx.load(folder / "classifier-pretrained.onnx").graph
    assert "QuantizeLinear" in {node.op_type for node in graph.node}
    networks, image = neverreal.load(folder).networks, inputs.dataset.test.detail[:1]
    alone = networks.run("classifier-pretrained", image)
    crowded = networks.run("classifier-pretrained", np.concatenate([image, 255 - image]))
    assert crowded[:1] == pytest.approx(alone, abs=1e-4)


def test_int8_is_left_out_when_it_would_cost_accuracy(root, inputs):
    model = replace(RECIPE.model, pretrained=replace(TINY, int8_loss=-1))
    settings = replace(inputs.settings, recipe=replace(RECIPE, model=model))
    folder = do(replace(inputs, settings=settings), root, "pretrained")
    assert b"QuantizeLinear" not in (folder / "classifier-pretrained.onnx").read_bytes()


def test_a_model_names_no_local_path_and_holds_no_photograph(trained, inputs):
    train = inputs.dataset.train
    secrets = [str(folder).encode() for folder in (Path(jobs.__file__).parents[2], trained)]
    secrets += [str(Path(torch.__file__).parent).encode(), str(train.paths[0]).encode()]
    secrets += [picture[len(picture) // 2].tobytes() for picture in (*train.detail, *train.pixels)]
    for file in (trained / "export-s0/model").iterdir():
        content = file.read_bytes()
        assert not any(secret in content for secret in secrets), file.name


def test_interrupted_jobs_and_other_test_images_give_the_same_weights(
    trained, inputs, tmp_path, monkeypatch
):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    test = inputs.dataset.test
    test = replace(test, pixels=255 - test.pixels, detail=255 - test.detail)
    inputs = replace(inputs, dataset=replace(inputs.dataset, test=test, val=test))
    shutil.copytree(trained / "generator-s0", tmp_path / "generator-s0")
    for name, stops in {"folds": [0.7], "backbone": [0.5], "distilled": [0.2, 0.5, 0.8]}.items():
        for stop in stops:

            def interrupt(fraction, stop=stop):
                if fraction > stop:
                    raise KeyboardInterrupt

            with pytest.raises(KeyboardInterrupt):
                do(inputs, tmp_path, name, progress=interrupt)
        do(inputs, tmp_path, name)
    do(inputs, tmp_path, "pretrained")
    for file in ("distilled-s0/classifier.safetensors", "pretrained-s0/classifier-pretrained.onnx"):
        assert (tmp_path / file).read_bytes() == (trained / file).read_bytes()


def test_without_the_weights_the_small_networks_are_served_and_it_says_so(
    root, inputs, monkeypatch
):
    monkeypatch.setattr(model_plan, "weights_file", lambda name: None)
    assert not {job.kind for job in plan_model(inputs, None, 0)} & {"backbone", "distilled"}
    had_them = replace(inputs, settings=replace(inputs.settings, has_weights=True))
    assert {job.kind for job in plan_model(had_them, None, 0)} > {"pretrained", "distilled"}
    shutil.rmtree(root / "export-s0")
    manifest = neverreal.load(do(inputs, root, "export")).manifest
    assert list(manifest.classifiers) == ["synthetic", "real", "mixed"]
    assert manifest.default_classifier == "real"
    assert "leaves out `pretrained` and `distilled`" in manifest.warnings[0]


@pytest.mark.parametrize(("withheld", "drawn"), [([1], ["apple", "orange"]), ([0, 1, 2], [])])
def test_withheld_classes_are_not_exported(root, inputs, withheld, drawn):
    checked(root, withheld=dict.fromkeys(withheld, "it replays"), warnings=["It replays."])
    shutil.rmtree(root / "export-s0")
    model = neverreal.load(do(inputs, root, "export"))
    assert model.manifest.generated_classes == drawn
    assert ("generator.onnx" in model.manifest.files) == bool(drawn)
    assert "It replays." in model.manifest.warnings
    assert "`synthetic` classifier also learned" in model.manifest.warnings[-1]


def test_the_default_is_chosen_by_cross_validation_alone(trained):
    cards = neverreal.load(trained / "export-s0").manifest.classifiers
    for real, best in ((0.7, "pretrained"), (0.8, "pretrained"), (0.9, "real")):
        cards["real"].cross_validated, cards["pretrained"].cross_validated = real, 0.8
        assert exporting.best_classifier(cards) == best


def test_the_table_ends_with_the_majority_baseline(trained):
    *served, baseline = served_rows(trained / "export-s0")
    assert [row.name for row in served if row.default] == ["pretrained"]
    assert all(float(row.milliseconds) > 0 and float(row.megabytes) > 0 for row in served)
    assert (baseline.name, baseline.balanced) == ("majority class", "33.3")


@pytest.mark.parametrize("network", ["test_resnet", "test_convnext", "test_efficientnet"])
def test_other_kinds_of_backbone_give_features(network):
    built = backbone.Backbone(PretrainedRecipe(network, side=64), 40)
    features, last = built.with_map(torch.rand(2, 3, 40, 40))
    assert features.shape == (2, built.width)
    assert built.width > built.summary_width > last.shape[1]


def test_a_backbone_that_cannot_work_is_named():
    with pytest.raises(NeverrealError, match="test_vit gives no features at 8 pixels"):
        backbone.Backbone(PretrainedRecipe("test_vit", side=8), 40)
