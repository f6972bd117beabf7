"""The check before export: mend the classes that replay photographs, or withhold them."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.spatial.distance import cdist

from neverreal_training.data.dataset import Images, Pixels
from neverreal_training.generators.base import Generator
from neverreal_training.generators.prior import Prior
from neverreal_training.metrics.alarms import failure_warnings
from neverreal_training.metrics.alignment import AlignedIndex
from neverreal_training.metrics.features import Features, Vectors, describe
from neverreal_training.metrics.generators import feature_shift
from neverreal_training.metrics.recipe import MetricsRecipe, ReplayRecipe
from neverreal_training.metrics.records import ReplayCheck
from neverreal_training.metrics.replay import ReplayDetector, membership_auc, replayed_share

MOST_IN_AUC = 48  # photographs of a class, on each side


def check_replay(
    generator: Generator,
    photos: Images,
    unseen: Images,
    features: Features | None,
    classes: Sequence[str],
    recipe: MetricsRecipe,
    allow_copies: bool = False,
    progress: Callable[[float], None] = lambda fraction: None,
) -> ReplayCheck:
    """Mends `generator` in place. `features` describe `photos` and `unseen`, which only reports."""
    check, areas, described = ReplayCheck(), [], []
    count = min(recipe.replay.fakes, recipe.most_checked)
    for label, name in enumerate(classes):
        detector = ReplayDetector(photos, label)
        photographs = int(np.sum(photos.labels == label))
        limits = recipe.replay.limits_for(photographs)
        for prior in generator.modules():
            if isinstance(prior, Prior) and not allow_copies:
                prior.merge_light_components(label, recipe.replay.least_component / photographs)
        fakes = generator.draw_class(label, count, seed=label)
        share = replayed_share(detector.in_pixels(fakes), limits)
        if share and not allow_copies:
            mended = _mend(generator, label, count, detector, recipe.replay)
            if mended is not None:
                check.mended.append(label)
                fakes, share = mended, 0.0
        # The judge may refuse a class, but nothing is mended on its word.
        drawn = None
        if features is not None:
            drawn = describe(fakes[: recipe.replay.described], recipe, generator.one_hot.device)
        if features is not None and drawn is not None:
            described.append(drawn)
            ratios = detector.in_features(drawn, features.train)
            share = max(share, replayed_share(ratios, recipe.replay.limits))

        found = f"{max(share, 0.01):.0%} of its fakes replay training photographs"
        if share and allow_copies:
            check.warnings.append(
                f"The generator gives photographs of {name!r} away: {found}, and --allow-copies "
                "exported it."
            )
        elif share:
            check.withheld[label] = f"{found}; add photographs, or train with --allow-copies"
            check.warnings.append(f"The generator withholds {name!r}: {check.withheld[label]}.")
        if label not in check.withheld and label in unseen.labels:
            areas.append(_areas(label, fakes, drawn, photos, unseen, features))
        progress((label + 1) / len(classes))

    check.mended = [label for label in check.mended if label not in check.withheld]
    check.warnings += [
        f"The fakes of {classes[label]!r} replayed training photographs, so they were made more "
        "varied, and are less lifelike. More photographs would help."
        for label in check.mended
    ]
    if not described:
        check.warnings.append(
            f"The fakes were checked for copies in pixels only, as timm/{recipe.network} could not "
            "be downloaded."
        )
    if areas:
        check.membership_auc = float(np.mean(areas, 0).max())
    if features is not None and described and len(check.withheld) < len(classes):
        asked = np.arange(len(classes)).repeat(len(described[0]))
        shift = feature_shift(features.train, photos.labels, np.concatenate(described), asked)
        check.warnings += failure_warnings(shift)
    return check


def _mend(
    generator: Generator, label: int, count: int, detector: ReplayDetector, recipe: ReplayRecipe
) -> Pixels | None:
    """The class's new fakes; or None, with the generator as it was."""
    before = {name: tensor.clone() for name, tensor in generator.state_dict().items()}
    for share in recipe.widenings:
        generator.widen(label, share)
        fakes = generator.draw_class(label, count, seed=label)
        if not replayed_share(detector.in_pixels(fakes), recipe.strict_limits):
            return fakes
    generator.load_state_dict(before)
    return None


def _areas(
    label: int,
    fakes: Pixels,
    drawn: Vectors | None,
    photos: Images,
    unseen: Images,
    features: Features | None,
) -> list[float]:
    """The class's membership AUC in pixels, and in features if there are any."""
    members, others = (np.flatnonzero(images.labels == label) for images in (photos, unseen))
    members, others = (rows[:: -(-len(rows) // MOST_IN_AUC)] for rows in (members, others))
    index = AlignedIndex(fakes)
    sides = [[index.nearest(p)[0][:, 0] for p in (photos.pixels[members], unseen.pixels[others])]]
    if features is not None and drawn is not None:
        both = features.train[members], features.scored[others]
        sides.append([cdist(vectors, drawn).min(1) for vectors in both])
    return [membership_auc(*distances) for distances in sides]
