"""The jobs of a study and of a model, and what each waits for."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from neverreal.manifest import ARMS
from neverreal_training.data.dataset import Indices
from neverreal_training.study.draws import draw
from neverreal_training.study.work import Settings, Task

# Below this even a run's only generator keeps to one thread: its steps are too small to gain from
# more, and it is then the same generator as in a study with more seeds or sizes.
_THREADED_FROM_SECONDS = 20 * 60

_FEATURE_SECONDS_PER_IMAGE = 0.004
_CHECKS_SECONDS = 3.0
_SCORES_SECONDS = 5.0
_PROBE_SECONDS = 0.5
_EXPORT_SECONDS = 5.0


def plan_study(
    settings: Settings, labels: Indices, sizes: Sequence[int], seeds: Sequence[int]
) -> list[Task]:
    """`labels` are those of the training photographs."""
    features = Task("features", _FEATURE_SECONDS_PER_IMAGE * len(labels))
    tasks = [features, Task("checks", _CHECKS_SECONDS)]
    if settings.protocol == "audit":
        tasks.append(Task("scores", _SCORES_SECONDS, None, seeds[0], needs=(features,)))
    for size in sizes:
        for seed in seeds:
            source: tuple[Task, ...] = ()
            if settings.protocol != "audit":
                generator = _generator(settings, labels, size, seed)
                source = (generator,)
                needs = (generator, features)
                tasks += [
                    generator,
                    Task("scores", _SCORES_SECONDS, generator.size, seed, needs=needs),
                ]
            # The real arm waits too: it learns nothing from the fakes, but labels them afterwards.
            cost = settings.recipe.classifier.cost()
            tasks += [Task("classifier", cost, size, seed, arm, source) for arm in ARMS]
            tasks.append(Task("probe", _PROBE_SECONDS, size, seed, needs=(features,)))
    tasks = list({task.name: task for task in tasks}.values())
    generators = [task for task in tasks if task.kind == "generator"]
    if len(generators) == 1:
        tasks[tasks.index(generators[0])] = _alone(generators[0])
    return tasks


def plan_model(settings: Settings, labels: Indices, size: int | None, seed: int) -> list[Task]:
    """A generator, the served classifiers and, last, their export."""
    generator = _alone(_generator(settings, labels, size, seed))
    cost = settings.recipe.served.cost()
    served = [
        Task("served", cost, generator.size, seed, arm, () if arm == "real" else (generator,))
        for arm in ARMS
    ]
    export = Task("export", _EXPORT_SECONDS, generator.size, seed, needs=(generator, *served))
    return [generator, *served, export]


def longest_first(tasks: Iterable[Task]) -> list[Task]:
    """Ordered by the longest chain of work that starts at each. Needs must precede their users."""
    tasks = list(tasks)
    chain = {task.name: task.cost for task in tasks}
    for task in reversed(tasks):
        for need in task.needs:
            chain[need.name] = max(chain.get(need.name, 0), need.cost + chain[task.name])
    return sorted(tasks, key=lambda task: -chain[task.name])


def _alone(generator: Task) -> Task:
    return replace(generator, threaded=generator.cost > _THREADED_FROM_SECONDS)


def _generator(settings: Settings, labels: Indices, size: int | None, seed: int) -> Task:
    seen = size if settings.protocol == "matched" else None
    cost = settings.recipe.generator.cost(len(draw(labels, seen, seed)))
    return Task("generator", cost, seen, seed)
