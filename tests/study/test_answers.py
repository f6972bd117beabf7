"""Verdicts and advice that do not mislead, above all on uneven classes."""

from dataclasses import replace

import numpy as np
import pytest

from neverreal.manifest import Accuracy, ClassifierCard
from neverreal_training.metrics.records import DataChecks, GeneratorScores
from neverreal_training.report.files import most_missed, predictions_csv
from neverreal_training.study.assemble import assemble
from neverreal_training.study.cells import Scorer
from neverreal_training.study.recommendation import recommend
from neverreal_training.study.results import Answers, Setup
from neverreal_training.study.trials import Trials
from tests.study.analysis_fixtures import dataset_of, textures

SCORED = [300, 100]
CHECKS = DataChecks(
    shared_groups=0, near_twins=0, mean_colour_accuracy=0, nearest_pixel_accuracy=0, warnings=[]
)


@pytest.fixture(scope="module")
def dataset():
    test = textures(SCORED, 2)
    test = replace(test, paths=np.array([f"={row}.png" for row in range(len(test))], object))
    return dataset_of(textures([60, 21], 1), test, ("sound", "cracked"))


def study(dataset, recalls, seeds=3):
    """`recalls[arm]` has one for each class."""
    runs = []
    for arm, own in recalls.items():
        right = np.concatenate([np.arange(n) < n * r for n, r in zip(SCORED, own, strict=True)])
        answers = np.where(right, dataset.test.labels, 1 - dataset.test.labels).tolist()
        fields = {"size": 60, "arm": arm, "photographs": 81, "fakes": 0, "predictions": answers}
        fields["fake_classes"] = [1] if arm == "topped_up" else []
        runs += [Answers(seed=seed, **fields) for seed in range(seeds)]
    setup = Setup(recipe={}, protocol="matched", seeds=list(range(seeds)))
    scorer = Scorer.of(Trials.of(dataset, "test", 0, seeds), runs, setup.margin)
    return assemble(setup, scorer, [], CHECKS), scorer


ORIGINAL = {"size": 60, "copy_rate": 0.25}
UNEVEN = {"real": (0.8, 0.85), "synthetic": (1, 0.45), "mixed": (0.8, 0.85), "topped_up": (0.8, 1)}


def test_an_arm_that_misses_the_rare_class_is_worse_though_more_often_right(dataset):
    results, _ = study(dataset, UNEVEN)
    real, synthetic = (results.cell(60, arm) for arm in ("real", "synthetic"))
    assert synthetic.accuracy > real.accuracy
    assert (real.balanced_accuracy, synthetic.balanced_accuracy) == pytest.approx((0.825, 0.725))
    assert (results.comparisons[0].difference, results.comparisons[0].verdict) == (
        pytest.approx(-0.1),
        "worse",
    )
    cracked = synthetic.per_class[1]
    assert (cracked.label, cracked.photographs, cracked.scored) == ("cracked", 21, 100)
    assert cracked.low < cracked.recall == 0.45 < cracked.high
    (rare,) = results.rare_classes
    assert (rare.label, rare.difference, rare.verdict) == ("cracked", pytest.approx(0.15), "better")
    for phrase in ("cannot replace", "recall of cracked, topping up helps", "photographs of sound"):
        assert phrase in results.recommendation


def test_one_seed_shows_the_difference_and_gives_no_verdict(dataset):
    results, _ = study(dataset, UNEVEN, seeds=1)
    assert results.comparisons[0].high < 0
    found = results.comparisons + results.mean_over_sizes + results.rare_classes
    assert {each.verdict for each in found} == {"inconclusive"}
    assert "one seed gives no verdict" in results.recommendation


def test_failure_is_said_first(dataset):
    results, _ = study(dataset, {**UNEVEN, "synthetic": (1, 0)})
    for text in (results.answer, results.recommendation):
        assert text.startswith("The synthetic arm failed at 60 per class")
    results, _ = study(dataset, dict.fromkeys(UNEVEN, (0.6, 0.45)))
    assert results.recommendation.startswith("Every arm failed")
    assert "Deploy nothing" in results.recommendation


def test_an_arm_well_above_chance_has_not_failed_because_one_class_is_larger(dataset):
    results, _ = study(dataset, dict.fromkeys(UNEVEN, (0.72, 0.72)))
    assert not any(cell.failed for cell in results.cells)
    assert "majority class gets more images right (75%)" in " ".join(results.warnings)


def test_the_advice_does_not_offer_fakes_that_are_withheld(dataset):
    results, _ = study(dataset, UNEVEN)
    results.withheld = ["cracked"]
    assert "fakes of cracked replay" in recommend(results)
    assert "topping up" not in recommend(results)


def test_the_advice_says_when_the_generator_has_failed(dataset):
    results, _ = study(dataset, dict.fromkeys(UNEVEN, (0.9, 0.9)))
    for shift, said in ((0.8, False), (1.8, True)):
        results.generators = [GeneratorScores.model_construct(**ORIGINAL, feature_shift=shift)]
        assert ("the generator has failed" in recommend(results)) is said


def test_the_advice_names_the_default_classifier_and_notices_coarse_images(dataset):
    results, _ = study(dataset, UNEVEN)
    balanced = {"balanced_accuracy": 0.97, "balanced_low": 0.94, "balanced_high": 0.99}
    measured = Accuracy(accuracy=0.97, low=0.9, high=1, images=400, **balanced)
    counts = {"photographs": 81, "fakes": 0, "composed_scenes": False, "image_size": 224}
    card = ClassifierCard(learned_from="", accuracies={"test": measured}, **counts)
    results.classifiers, results.default_classifier = {"pretrained": card}, "pretrained"
    assert recommend(results).startswith("Deploy the pretrained classifier, which has a balanced")
    assert "32 pixels are too coarse" in recommend(results)


def test_each_answer_is_listed_as_text_and_the_most_missed_come_first(dataset):
    _, scorer = study(dataset, UNEVEN)
    lines = predictions_csv(scorer).decode().splitlines()
    assert len(lines) == 1 + 4 * 3 * 400
    assert lines[400] == "'=399.png,cracked,60,real,0,sound"
    assert {(m.label, m.answer, m.wrong, m.asked) for m in most_missed(scorer)} == {
        ("sound", "cracked", 9, 9)
    }


def test_the_advice_says_when_fakes_fail_a_stronger_learner(dataset):
    results, _ = study(dataset, {**UNEVEN, "probe": (1, 1), "probe_synthetic": (0.7, 0.7)})
    assert (
        "for a pretrained probe, they cannot replace the photographs (−30.0"
        in results.recommendation
    )
