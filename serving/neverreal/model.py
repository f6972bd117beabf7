"""A loaded model: the Python API, and what the command line and both servers call."""

import itertools
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from neverreal.bundle import Bundle, open_bundle
from neverreal.cores import available_cores
from neverreal.errors import InvalidRequest
from neverreal.images import ImageError, Picture, open_image, square
from neverreal.labels import find_label
from neverreal.noise import noise, resolve_seed
from neverreal.parallel import ordered_map
from neverreal.runtime import QUICK_SECONDS, Device, Networks, Runtime, open_networks
from neverreal.samples import is_deep

ImageLike = bytes | str | os.PathLike[str] | Image.Image | Picture


@dataclass(frozen=True)
class Prediction:
    label: str
    probabilities: dict[str, float]
    classifier: str
    familiar: bool | None  # whether it seems to hold any of the classes; None if it cannot tell


class Model:
    """Get one from `load`. Its methods may be called from many threads at once."""

    def __init__(self, bundle: Bundle, networks: Networks, classifier: str | None = None) -> None:
        """`classifier` takes the place of the manifest's default."""
        self.bundle = bundle
        self.networks = networks
        self.manifest = bundle.manifest
        self.classes = tuple(bundle.manifest.classes)
        self._indices = {name: index for index, name in enumerate(self.classes)}
        self.generated_classes = tuple(bundle.manifest.generated_classes)
        self.classifiers = tuple(bundle.manifest.classifiers)
        self.default_classifier = bundle.manifest.default_classifier
        if classifier is not None:
            self.default_classifier = self.check_classifier(classifier)
        self.image_size = bundle.manifest.image_size
        # On a CPU larger batches fall out of the cache; a GPU needs them to be busy.
        self.batch_size = 1024 if networks.device == "cuda" else 16

    @property
    def device(self) -> str:
        return self.networks.device

    def generate(
        self, label: str, count: int = 1, seed: int | None = None, start: int = 0
    ) -> Picture:
        """Images `start` to `start + count - 1` of a seed, as uint8 (count, side, side, 3)."""
        index, seed = self.generated_index(label), resolve_seed(seed)
        if count < 1 or start < 0:
            raise InvalidRequest("The count must be at least 1, and the start at least 0.")
        if count <= self.batch_size:
            return self.draw([(index, seed, range(start, start + count))])
        pixels = np.empty((count, self.image_size, self.image_size, 3), np.uint8)

        def fill(images: range) -> None:
            pixels[images.start - start : images.stop - start] = self.draw([(index, seed, images)])

        for _ in ordered_map(fill, self.batches(count, start), self.networks.streams):
            pass
        return pixels

    def classify(self, image: ImageLike, classifier: str | None = None) -> Prediction:
        """Takes a path, a file's bytes, a Pillow image or a uint8 array of any size."""
        chosen = self.check_classifier(classifier)
        return self.predict(self.prepare(image, chosen)[None], chosen)[0]

    def classify_many(
        self, images: Iterable[ImageLike] | Picture, classifier: str | None = None
    ) -> list[Prediction]:
        """As `classify`, in batches and on every core."""
        chosen = self.check_classifier(classifier)
        lone_array = isinstance(images, np.ndarray) and images.ndim != 4
        if lone_array or isinstance(images, str | bytes | os.PathLike | Image.Image):
            raise InvalidRequest(
                "classify_many takes a list of images, or an array (count, height, width, 3). "
                "For one image, use classify."
            )

        def classify(batch: list[ImageLike]) -> list[Prediction]:
            return self.predict(np.stack([self.prepare(image, chosen) for image in batch]), chosen)

        remaining, step = iter(images), min(16, self.images_a_call(chosen))
        batches = iter(lambda: list(itertools.islice(remaining, step)), [])
        return list(itertools.chain(*ordered_map(classify, batches, available_cores())))

    def class_index(self, label: str) -> int:
        """Matches in any letter case, and however accents were typed."""
        label = str(label)  # classes may be named by numbers
        if label in self._indices:
            return self._indices[label]
        index = find_label(label, self.classes)
        if index is None:
            known = ", ".join(self.classes)
            raise InvalidRequest(f"Unknown label {label[:80]!r}. The labels are: {known}.")
        return index

    def generated_index(self, label: str) -> int:
        """As `class_index`, for a class that the generator may draw."""
        index = self.class_index(label)
        self.manifest.check_generated([self.classes[index]])
        return index

    def check_classifier(self, classifier: str | None) -> str:
        """The classifier of that name, or the default one."""
        chosen = self.default_classifier if classifier is None else classifier
        return self.manifest.choose_classifier(chosen)

    def batches(self, count: int, start: int = 0) -> Iterator[range]:
        stop = start + count
        for first in range(start, stop, self.batch_size):
            yield range(first, min(first + self.batch_size, stop))

    def draw(self, orders: list[tuple[int, int, range]]) -> Picture:
        """One generator call for every (class index, seed, image numbers), in order."""
        self.manifest.check_generated(self.classes[index] for index, _, _ in orders)
        width = self.manifest.noise_size
        rows = np.concatenate([noise(seed, images, width) for _, seed, images in orders])
        labels = np.array([index for index, _, images in orders for _ in images], np.int64)
        return self.networks.run("generator", rows, labels)

    def is_slow(self, classifier: str) -> bool:
        return self.networks.seconds[f"classifier-{classifier}"] > QUICK_SECONDS

    def images_a_call(self, classifier: str) -> int:
        """On a CPU a slow network gains nothing from a batch, which at 8 bits moves its answers."""
        return 1 if self.device == "cpu" and self.is_slow(classifier) else self.batch_size

    def predict(self, pixels: Picture, classifier: str) -> list[Prediction]:
        """Takes a stack of what `prepare` gives."""
        network = f"classifier-{self.check_classifier(classifier)}"
        step = self.images_a_call(classifier)
        rows = [
            row
            for first in range(0, len(pixels), step)
            for row in self.networks.run(network, pixels[first : first + step]).tolist()
        ]
        limit = self.manifest.classifiers[classifier].familiar_below
        predictions = []
        for row in rows:
            familiar = None if limit is None else row.pop() < limit
            chances = dict(zip(self.classes, row, strict=True))
            label = max(chances, key=chances.__getitem__)
            predictions.append(Prediction(label, chances, classifier, familiar))
        return predictions

    def fit(self, image: Image.Image, classifier: str) -> Picture:
        """An opened image, as that classifier takes it."""
        return square(image, self.manifest.input_size(classifier), self.manifest.levels)

    def prepare(self, image: ImageLike, classifier: str) -> Picture:
        """Any image that `classify` takes, as that classifier takes it."""
        if isinstance(image, bytes | bytearray | memoryview):
            return self.fit(open_image(bytes(image)), classifier)
        if isinstance(image, str | os.PathLike):
            try:
                return self.prepare(Path(image).read_bytes(), classifier)
            except OSError as error:
                raise InvalidRequest(f"Cannot read {image}: {error.strerror}.") from None
            except ImageError as error:
                raise type(error)(f"{image}: {error}") from None
        if isinstance(image, Image.Image):
            if not is_deep(image):  # loaded, 16-bit colour would lose its low bytes
                image.load()  # or decoding at a reduced size would shrink the caller's image
            return self.fit(image, classifier)
        shape, dtype = getattr(image, "shape", ()), getattr(image, "dtype", type(image).__name__)
        deep_grey = len(shape) == 2 and dtype in (np.uint16, np.float32)
        if not deep_grey and (
            dtype != np.uint8 or len(shape) < 2 or shape[2:] not in ((), (3,), (4,))
        ):
            raise InvalidRequest(
                f"Cannot classify {dtype} {tuple(shape)}; give a path, bytes, a Pillow image or a "
                "uint8 array (height, width, 3). For a batch, use classify_many."
            )
        return self.fit(Image.fromarray(image), classifier)


def load_generator(
    folder: str | os.PathLike[str] | None = None, runtime: Runtime = "onnx", device: Device = "auto"
) -> Model:
    """As `load`, for drawing only: a pretrained classifier takes a second and 100 MB to open."""
    bundle = open_bundle(folder)
    return Model(bundle, open_networks(bundle, runtime, device, names=bundle.generator_names))


def load(
    folder: str | os.PathLike[str] | None = None, runtime: Runtime = "onnx", device: Device = "auto"
) -> Model:
    """Loads a model folder, by default the shipped fruit model."""
    bundle = open_bundle(folder)
    return Model(bundle, open_networks(bundle, runtime, device))
