"""A run folder of format 1 goes on with the data that it began with."""

import json
import tarfile

import pytest

from neverreal.errors import NeverrealError
from neverreal_training.data.load import load_dataset
from neverreal_training.data.options import DataOptions
from tests.data.format_1.write import HERE, summary

RELEASED = json.loads((HERE / "released.json").read_text())


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("format-1")
    with tarfile.open(HERE / "folders.tar.xz") as archive:
        archive.extractall(root, filter="data")
    return root


@pytest.mark.parametrize("name", RELEASED)
def test_the_first_rules_read_as_the_release_did_where_today_differs(name, folders):
    assert summary(load_dataset(folders / name, options=DataOptions(rules=1))) == RELEASED[name]
    try:
        assert summary(load_dataset(folders / name)) != RELEASED[name]
    except NeverrealError as error:
        assert name == "years" and "only the class a" in str(error)


def test_clean_data_is_the_same_under_both_rules(tiny_folder, tiny_dataset):
    first = DataOptions(rules=1)
    assert summary(load_dataset(tiny_folder, options=first)) == summary(tiny_dataset)
    flat = tiny_folder / "train"
    assert summary(load_dataset(flat, options=first)) == summary(load_dataset(flat))
