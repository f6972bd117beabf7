import csv
import io
import json
import re

import numpy as np
import pytest
from rich.console import Console

from neverreal.errors import NeverrealError
from neverreal_training.data.dataset import Images
from neverreal_training.metrics.records import GeneratorRecord
from neverreal_training.report.charts import training_charts
from neverreal_training.report.page import render_page
from neverreal_training.report.terminal import print_results
from neverreal_training.report.write import write_outputs
from neverreal_training.study.results import read_results
from neverreal_training.study.wording import answer
from tests.study.analysis_fixtures import dataset_of, made_up_study, textures

MARKUP = "<script>alert(1)</script> [/bold] {{ 7 * 7 }} \x1b[2J"
ERRORS = {10: (80, 160, 40), 100: (0, 40, 0), 1000: (0, 0, 0)}


@pytest.fixture(scope="module")
def dataset():
    test = textures([200, 200], 2, per_group=100)
    return dataset_of(textures([30, 12], 1), test, (MARKUP, "poire à cidre"))


@pytest.fixture(scope="module")
def small():
    return dataset_of(textures([30, 30], 1), textures([30, 30], 2))


@pytest.fixture(scope="module")
def study(dataset):
    return made_up_study(dataset, ERRORS, textures([30, 30], 3), hardware="An abacus")


def test_results_hold_the_known_numbers(study):
    results = study.results
    assert results.cell(10, "synthetic").runs == [0.6] * 3
    assert np.trace(results.cell(10, "real").confusion) == 3 * 320
    assert [(c.difference, c.verdict) for c in results.comparisons if c.arm == "synthetic"] == [
        (pytest.approx(-0.2), "worse"),
        (pytest.approx(-0.1), "worse"),
        (0, "matches"),
    ]
    assert results.mean_over_sizes[0].difference == pytest.approx(-0.1)
    assert [(w.bound, w.photographs) for w in results.worth if w.arm == "synthetic"] == [
        ("fewer than", 10),
        ("about", 32),
        ("about", 1000),
    ]
    assert results.generators[0].real_classifier_accuracy == 0.75
    assert results.answer == (
        "A classifier trained only on fakes matched the photographs at 1,000 per class, "
        "and did worse than them at 10 and 100."
    )


def test_results_say_what_they_lack(study):
    results = study.results
    assert results.missing_metrics == ["kid", "precision", "recall", "probe"]
    said = " ".join(results.warnings + results.notes)
    for phrase in ("these specimens only", "lack kid, precision", "gives all it has"):
        assert phrase in said
    assert "copies" not in said


def test_files_round_trip_and_a_newer_format_is_refused(study, tmp_path):
    results, records, scorer = study
    assert GeneratorRecord.model_validate_json(records[0].model_dump_json()) == records[0]
    write_outputs(tmp_path, results, records, scorer)
    path = tmp_path / "results.json"
    assert read_results(path) == results
    rows = list(csv.DictReader((tmp_path / "results.csv").read_text().splitlines()))
    assert [float(row["accuracy"]) for row in rows] == [a for c in results.cells for a in c.runs]
    path.write_text(json.dumps({"format": 3}))
    with pytest.raises(NeverrealError, match="upgrade"):
        read_results(path)
    path.write_text("{")
    with pytest.raises(NeverrealError, match="not a study's results"):
        read_results(path)


def test_the_page_is_whole_and_names_stay_text(study):
    page = render_page(*study[:2])
    assert "<script" not in page
    assert "&lt;script&gt;alert(1)&lt;/script&gt; [/bold] {{ 7 * 7 }}" in page
    assert all(link.startswith("data:") for link in re.findall(r'(?:src|href)="([^"]*)', page))
    for phrase in ("Drawn by a test", "An abacus", "latent space", "Pixel loss", "poire à cidre"):
        assert phrase in page
    terminal = io.StringIO()
    print_results(study[0], Console(file=terminal, width=80, color_system=None))
    assert "−20.0" in terminal.getvalue()
    assert "[/bold]" in terminal.getvalue()
    assert "\x1b" not in terminal.getvalue()


def test_a_replay_is_reported_first_whatever_it_scores(small):
    results = made_up_study(small, {30: (5, 0, 0)}, small.train).results
    assert results.answer.startswith("The generator mostly memorises at 30 per class")
    assert "copies" in results.warnings[0]


def test_an_audit_notices_a_minority_of_test_images_among_the_fakes(small):
    new = textures([30, 30], 3)
    pixels = new.pixels.copy()
    pixels[::4] = small.test.pixels[::4, :, ::-1]
    fakes = Images(pixels, new.labels, new.groups)
    results, records, _ = made_up_study(small, {30: (5, 0, 0)}, fakes, protocol="audit")
    assert results.answer.startswith("The fakes include copies of test images")
    page = render_page(results, records)
    assert "cannot know which photographs" in page
    assert "latent space" not in page
    assert "Training curves" not in page
    innocent = made_up_study(small, {30: (5, 0, 0)}, new, protocol="audit").results
    assert "copies" not in " ".join([innocent.answer, *innocent.warnings])


def test_an_audit_notices_a_single_test_image(small):
    fakes = textures([30, 30], 3)
    fakes.pixels[0] = small.test.pixels[0]
    results = made_up_study(small, {30: (5, 0, 0)}, fakes, protocol="audit").results
    assert results.generators[0].test_duplicates == 1
    assert "copies of test images" in results.warnings[0]


def test_a_hundred_classes_one_seed_and_a_pretrained_network():
    dataset = dataset_of(textures([2] * 100, 1), textures([1] * 100, 2))
    options = {"network": "resnet18", "pretrained": True, "split": "val", "protocol": "shared"}
    study = made_up_study(dataset, {2: (9, 30, 5)}, textures([2] * 100, 3), seeds=(7,), **options)
    page = render_page(*study[:2])
    for phrase in ("With one seed", "had seen photographs", "validation split", "taken for"):
        assert phrase in page
    assert len(page) < 500_000


def test_the_answer_gives_the_mean_when_no_single_size_settles_it(study):
    results = study.results
    unsettled = [c.model_copy(update={"verdict": "inconclusive"}) for c in results.comparisons]
    assert answer(results.model_copy(update={"comparisons": unsettled})) == (
        "A classifier trained only on fakes could not be ranked against the photographs at any one "
        "size, from 10 to 1,000 per class. Averaged over the sizes, it did worse than the "
        "photographs."
    )


def test_a_loss_that_the_recipe_does_not_use_gets_no_chart():
    log = [
        {"step": step, "phase": "adversarial", "penalty": step - 1.0, "reconstruction": 0.0}
        for step in (1, 2)
    ]
    assert list(training_charts(log)) == ["penalty"]
