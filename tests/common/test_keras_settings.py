import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import keras
import numpy as np
import pytest

from coinkeras import InputError, zoo
from coinkeras.common.keras_settings import use_required_settings

CALLER_SETTINGS = ("float16", "channels_first", "mixed_float16")
REQUIRED_SETTINGS = ("float32", "channels_last", "float32")
COMMAND_PROCESS = """
from coinkeras.common.keras_settings import override_process_settings
override_process_settings()
from keras import config
print(config.backend(), config.floatx(), config.image_data_format(), config.dtype_policy().name)
"""


def get_settings():
    config = keras.config
    return config.floatx(), config.image_data_format(), config.dtype_policy().name


def set_settings(floatx, data_format, policy):
    keras.config.set_floatx(floatx)
    keras.config.set_image_data_format(data_format)
    keras.config.set_dtype_policy(policy)


@pytest.fixture
def caller_settings():
    set_settings(*CALLER_SETTINGS)
    yield
    set_settings(*REQUIRED_SETTINGS)


@pytest.mark.usefixtures("caller_settings")
def test_settings_are_restored_when_the_last_of_overlapping_scopes_exits():
    other_scope = use_required_settings()
    with ThreadPoolExecutor(1) as other_thread:
        with use_required_settings():
            assert get_settings() == REQUIRED_SETTINGS
            other_thread.submit(other_scope.__enter__).result()
        assert other_thread.submit(get_settings).result() == REQUIRED_SETTINGS
        other_thread.submit(other_scope.__exit__, None, None, None).result()
    assert get_settings() == CALLER_SETTINGS


def test_a_model_gives_the_same_output_under_the_callers_settings(request):
    def run_model():
        model = zoo.load("segmenter_fast")
        rng = np.random.default_rng(0)
        inputs = keras.tree.map_structure(
            lambda x: rng.random([size or 1 for size in x.shape], np.float32), model.input
        )
        return keras.tree.flatten(model(inputs))

    expected_outputs = run_model()
    request.getfixturevalue("caller_settings")
    for output, expected_output in zip(run_model(), expected_outputs, strict=True):
        np.testing.assert_array_equal(output, expected_output, strict=True)
    assert get_settings() == CALLER_SETTINGS


def test_another_backend_gets_one_line(monkeypatch):
    monkeypatch.setattr(keras.config, "backend", lambda: "jax")
    with pytest.raises(InputError, match="KERAS_BACKEND=tensorflow"), use_required_settings():
        pass


def test_a_command_is_independent_of_keras_json(tmp_path):
    settings = {"backend": "jax", "floatx": "float16", "image_data_format": "channels_first"}
    (tmp_path / "keras.json").write_text(json.dumps(settings))
    environment = os.environ | {"KERAS_HOME": str(tmp_path), "KERAS_BACKEND": "torch"}
    output = subprocess.check_output([sys.executable, "-c", COMMAND_PROCESS], env=environment)
    assert output.decode().split() == ["tensorflow", *REQUIRED_SETTINGS]
