import io

import numpy as np
from PIL import Image

from neverreal_training.metrics.leaks import find_leaks
from tests.study.analysis_fixtures import textures


def resaved(pixels):
    file = io.BytesIO()
    Image.fromarray(pixels).resize((96, 96)).save(file, "JPEG", quality=85)
    return np.asarray(Image.open(file).resize((32, 32)))


def test_a_few_copies_among_thousands_are_all_found():
    test, train = textures([40], 1).pixels, textures([200], 2).pixels
    fakes = textures([5000], 3).pixels
    fakes[[7, 2500, 4998, 4999]] = test[3], train[0, :, ::-1], np.rot90(train[5]), resaved(test[9])
    found = find_leaks(fakes, test, train)
    assert (found.checked, found.pairs) == (5000, [(7, 3), (2500, 40), (4998, 45), (4999, 9)])


def test_the_next_frame_of_a_film_is_no_copy():
    frames = (textures([1], 1).pixels // 2 + np.arange(0, 120, 2).reshape(-1, 1, 1, 1)).astype(
        np.uint8
    )
    assert find_leaks(frames[[58, 59, 20]], frames[:58]).pairs == [(2, 20)]
