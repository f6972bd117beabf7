"""A model's fakes as a torch data set."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import torch
from PIL import Image
from torch.utils.data import Dataset

import neverreal
from neverreal.errors import NeverrealError
from neverreal.model import load_generator
from neverreal.noise import resolve_seed


class Fakes(Dataset[tuple[Any, int]]):
    """`per_class` images of each class, drawn when asked for, as (image, class index).

    An image is a float tensor (3, size, size) in [0, 1]; or, as in torchvision's `ImageFolder`,
    what `transform` makes of a Pillow image. Classes take turns: item `i` is image
    `i // len(labels)` of the seed. `labels` keeps only some classes; indices stay the model's.
    """

    def __init__(
        self,
        model: neverreal.Model,
        per_class: int,
        seed: int = 0,
        transform: Callable[[Image.Image], Any] | None = None,
        labels: Sequence[str] | None = None,
    ) -> None:
        if per_class < 1:
            raise NeverrealError(f"per_class must be at least 1, not {per_class}.")
        if labels is None and model.generated_classes and model.generated_classes != model.classes:
            # Left out quietly, a class would be missing from whatever learns from these.
            reason = model.manifest.why_not_generated()[0]
            raise NeverrealError(f"{reason} For the rest, give labels=model.generated_classes.")
        wanted = [labels] if isinstance(labels, str) else labels or model.classes
        self._indices = list(dict.fromkeys(map(model.generated_index, wanted)))
        self.classes = model.classes
        self.per_class, self.seed, self.transform = per_class, resolve_seed(seed), transform
        self._folder = model.bundle.folder.resolve()
        self._models = {os.getpid(): model}

    def __len__(self) -> int:
        return self.per_class * len(self._indices)

    def __getitem__(self, index: int) -> tuple[Any, int]:
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: Sequence[int]) -> list[tuple[Any, int]]:
        """A `DataLoader` calls this with a whole batch."""
        places = [divmod(range(len(self))[index], len(self._indices)) for index in indices]
        orders = [(self._indices[turn], self.seed, range(i, i + 1)) for i, turn in places]
        pictures = self._model().draw(orders)
        if self.transform:
            images = [self.transform(Image.fromarray(picture)) for picture in pictures]
        else:
            images = list(torch.from_numpy(pictures).permute(0, 3, 1, 2).contiguous() / 255)
        return [(image, label) for image, (label, _, _) in zip(images, orders, strict=True)]

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_models": {}}

    def _model(self) -> neverreal.Model:
        # A runtime's threads and GPU do not survive a fork, so a loader's worker opens its own.
        if os.getpid() not in self._models:
            self._models[os.getpid()] = load_generator(self._folder, device="cpu")
        return self._models[os.getpid()]
