import csv
import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neverreal.errors import NeverrealError
from neverreal_training import read_results
from neverreal_training.data.folds import deal_folds
from neverreal_training.study.trials import Trials, default_folds
from tests.study.analysis_fixtures import dataset_of, textures
from tests.study.running import completed, grid


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.integers(5, 20), min_size=2, max_size=4), st.integers(1, 4), st.integers(2, 5))
def test_groups_stay_whole_and_classes_are_spread_evenly(counts, per_group, folds):
    labels = np.repeat(np.arange(len(counts)), np.array(counts) * per_group)
    groups = np.arange(len(labels)) // per_group
    dealt = deal_folds(labels, groups, folds, 0)
    assert (dealt.reshape(-1, per_group) == dealt[::per_group, None]).all()
    for label in range(len(counts)):
        assert np.ptp(np.bincount(dealt[labels == label], minlength=folds)) <= per_group


def test_a_patient_in_two_classes_is_in_one_fold():
    dealt = deal_folds(np.arange(40) // 20, np.arange(40) % 10, 5, 0)
    assert (dealt.reshape(4, 10) == dealt[:10]).all()


def test_each_round_scores_every_image_once_by_a_fold_that_did_not_train_on_it():
    dataset = dataset_of(textures([12, 12], 1, per_group=2), textures([4, 4], 2, per_group=2))
    trials = Trials.of(dataset, "test", seed=7, rounds=2, folds=4)
    assert trials.seeds == tuple(range(7, 15))
    folds = [trials.dataset_of(seed) for seed in trials.seeds]
    assert not any(np.isin(fold.test.groups, fold.train.groups).any() for fold in folds)
    groups = trials.stitched([fold.test.groups for fold in folds])
    assert (groups == trials.scored.groups).all()
    assert (trials.folds[0] != trials.folds[1]).any()
    with pytest.raises(NeverrealError, match="fewer --folds"):
        Trials.of(dataset, "test", 0, 1, folds=40)


def test_a_small_uneven_folder_is_cross_validated_and_its_results_name_no_file(
    tmp_path, draw_folder
):
    data = draw_folder(tmp_path / "private" / "photos", {"apple": 20, "banana": 7})
    (data / "apple" / "secret-name.png").write_bytes(b"not a picture")
    out = tmp_path / "private" / "out"
    shown, _ = completed(grid(data, out, "--no-model", "--workers", "1"), tmp_path)
    results = read_results(out / "results.json")
    assert (results.folds, results.dataset.scored, results.sizes) == (5, [20, 7], [10, 16])
    assert {cell.arm for cell in results.cells if cell.size == 16} > {"topped_up"}
    assert shown.index("Provisional report") < shown.index("Verdict")
    with (out / "predictions.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if (row["size"], row["arm"]) == ("16", "real")]
    assert len({row["path"] for row in rows}) == len(rows) == 27
    right = np.mean([row["label"] == row["prediction"] for row in rows])
    assert results.cell(16, "real").accuracy == pytest.approx(right)
    text = json.dumps(json.loads((out / "results.json").read_text()))
    assert not any(word in text for word in ("private", "secret-name", ".png"))
    assert "secret-name" in (out / "report.html").read_text()


def test_default_folds_never_part_specimens_that_the_split_keeps_whole():
    train, test = textures([16, 16], 1, per_group=8), textures([8, 8], 2, per_group=8)
    dataset = replace(dataset_of(train, test), made_split=True)
    assert default_folds(dataset) == 0
    assert Trials.of(dataset, "test", 0, 1, folds=3).warnings() == []
    assert "part some groups" in Trials.of(dataset, "test", 0, 1, folds=5).warnings()[0]
