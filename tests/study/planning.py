"""Inputs to plan from, with labels and no pictures."""

import numpy as np

from neverreal_training.data.dataset import Dataset, Images
from neverreal_training.recipes import RECIPES
from neverreal_training.study.inputs import Inputs, Settings


def inputs_of(labels, protocol="matched", recipe="fast"):
    pixels = np.broadcast_to(np.uint8(0), (len(labels), 64, 64, 3))
    images = Images(pixels, labels, np.arange(len(labels)))
    dataset = Dataset("blank", tuple(map(str, np.unique(labels))), images, images, images, "f")
    return Inputs(Settings(RECIPES[recipe], protocol), dataset)
