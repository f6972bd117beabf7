"""A model's fakes as a torch data set."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import torch
from PIL import Image
from torch.utils.data import Dataset

import neverreal
from neverreal.errors import NeverrealError
from neverreal.noise import resolve_seed


class Fakes(Dataset[tuple[Any, int]]):
    """`per_class` images of each class, drawn when asked for, as (image, class index).

    An image is a float tensor (3, size, size) in [0, 1]; or, as in torchvision's `ImageFolder`,
    what `transform` makes of a Pillow image. Classes take turns: item `i` is image
    `i // len(classes)` of the seed.
    """

    def __init__(
        self,
        model: neverreal.Model,
        per_class: int,
        seed: int = 0,
        transform: Callable[[Image.Image], Any] | None = None,
    ) -> None:
        if per_class < 1:
            raise NeverrealError(f"per_class must be at least 1, not {per_class}.")
        self.classes = model.classes
        self.per_class, self.seed, self.transform = per_class, resolve_seed(seed), transform
        self._folder = model.bundle.folder.resolve()
        self._models = {os.getpid(): model}

    def __len__(self) -> int:
        return self.per_class * len(self.classes)

    def __getitem__(self, index: int) -> tuple[Any, int]:
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: Sequence[int]) -> list[tuple[Any, int]]:
        """A `DataLoader` calls this with a whole batch."""
        places = [divmod(range(len(self))[index], len(self.classes)) for index in indices]
        orders = [(label, self.seed, range(image, image + 1)) for image, label in places]
        pictures = self._model().draw(orders)
        if self.transform:
            images = [self.transform(Image.fromarray(picture)) for picture in pictures]
        else:
            images = list(torch.from_numpy(pictures).permute(0, 3, 1, 2).contiguous() / 255)
        return [(image, label) for image, (_, label) in zip(images, places, strict=True)]

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_models": {}}

    def _model(self) -> neverreal.Model:
        # A runtime's threads and GPU do not survive a fork, so a loader's worker opens its own.
        if os.getpid() not in self._models:
            self._models[os.getpid()] = neverreal.load(self._folder, device="cpu")
        return self._models[os.getpid()]
