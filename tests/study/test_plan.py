from collections import Counter

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from neverreal_training.runs.schedule import longest_first
from neverreal_training.study.draws import draw, first_of_each
from neverreal_training.study.model_plan import plan_model
from neverreal_training.study.plan import plan_study
from tests.study.planning import inputs_of

FRUIT = np.repeat(np.arange(3), 1300)
SIZES = [100, 200, 400, 800, 1300]


def plan(protocol, recipe="fast", sizes=SIZES, seeds=(0, 1, 2)):
    return plan_study(inputs_of(FRUIT, protocol, recipe), sizes, seeds)


def kinds(jobs):
    return Counter(job.kind for job in jobs)


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 30), min_size=2, max_size=5), st.integers(1, 30), st.integers(0, 99))
def test_draws_are_nested_and_a_short_class_gives_all_it_has(counts, size, seed):
    labels = np.repeat(np.arange(len(counts)), counts)
    smaller, larger = draw(labels, size, seed), draw(labels, size + 5, seed)
    assert set(smaller) <= set(larger)
    assert len(set(smaller)) == len(smaller)
    assert np.bincount(labels[smaller]).tolist() == [min(count, size) for count in counts]


def test_each_seed_redraws():
    first, second = (set(draw(FRUIT, 100, seed)) for seed in (0, 1))
    assert len(first & second) < 60


def test_first_of_each_matches_the_counts():
    assert first_of_each(np.array([0, 0, 0, 1, 1, 1]), np.array([2, 1])).tolist() == [0, 1, 3]


def test_matched_has_a_generator_for_each_size_and_seed():
    jobs = plan("matched")
    assert kinds(jobs) == {
        **{"generator": 15, "classifier": 45, "scores": 15, "probe": 45},
        **{"features": 1, "fake_features": 15, "checks": 1},
    }
    for job in jobs:
        if job.kind == "classifier":
            assert [need.name for need in job.needs] == [f"generator-n{job.per_class}-s{job.seed}"]


def test_shared_has_one_generator_for_each_seed_and_an_audit_none():
    generators = [job.name for job in plan("shared") if job.kind == "generator"]
    assert generators == ["generator-s0", "generator-s1", "generator-s2"]
    assert kinds(plan("shared"))["scores"] == 3
    assert (kinds(plan("audit"))["generator"], kinds(plan("audit"))["scores"]) == (0, 1)


def test_more_sizes_and_seeds_only_add_jobs():
    for protocol in ("matched", "shared", "audit"):
        assert set(plan(protocol, sizes=[200], seeds=[0])) < set(plan(protocol))


def test_the_model_reuses_the_generator_of_the_largest_size():
    for protocol in ("matched", "shared"):
        generator = plan_model(inputs_of(FRUIT, protocol, "fast"), 1300, 0)[0]
        assert generator.name in {job.name for job in plan(protocol)}


def test_the_longest_chains_start_first():
    order = [job.per_class for job in longest_first(plan("matched")) if job.kind == "generator"]
    assert order == sorted(SIZES * 3, reverse=True)


def test_only_a_long_and_lone_generator_takes_every_core():
    def threaded(jobs):
        return [job.name for job in jobs if job.threaded]

    assert threaded(plan("shared", "reference", seeds=[0])) == ["generator-s0"]
    assert threaded(plan("shared", "reference")) == []
    assert threaded(plan("shared", "fast", seeds=[0])) == []
    for recipe, expected in (("fast", []), ("best", ["generator-s0"])):
        assert threaded(plan_model(inputs_of(FRUIT, "shared", recipe), None, 0)) == expected
