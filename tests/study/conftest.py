import pytest
from huggingface_hub import constants

from neverreal_training.engine.hub import weights_file
from tests.study.running import offline


@pytest.fixture
def no_hub(monkeypatch, tmp_path):
    """No pretrained weights, in this process and its children, whatever earlier tests found."""
    for name, value in offline(tmp_path).items():
        monkeypatch.setattr(constants, name, value)  # the environment is read only once
        monkeypatch.setenv(name, value)
    weights_file.cache_clear()
    yield
    weights_file.cache_clear()
