"""Noticing a class whose fakes are all much alike."""

from neverreal_training.data.dataset import Images, Pixels

# Healthy generators keep well over half of the photographs' spread.
LEAST_SPREAD = 0.3
SAMPLE = 64


def spread(pixels: Pixels) -> float:
    """How much the pictures differ from one another, in levels."""
    return float(pixels[:: max(1, len(pixels) // SAMPLE), ::2, ::2].std(0).mean())


def collapse_warnings(fakes: Images, photos: Images) -> tuple[str, ...]:
    """Sentences in which "{N}" stands for the name of class N."""
    found = []
    for label in sorted(set(photos.labels.tolist())):
        made, seen = (spread(each.pixels[each.labels == label]) for each in (fakes, photos))
        if made < LEAST_SPREAD * seen:
            found.append(
                f"The generator has collapsed on class {{{label}}}: its fakes vary "
                f"{made / seen:.0%} as much as the photographs do."
            )
    return tuple(found)
