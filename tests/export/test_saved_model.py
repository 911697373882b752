from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf

from coinkeras.errors import InputError
from coinkeras.export.saved_model import publish_saved_model
from coinkeras.export.signature import Signature
from coinkeras.export.versions import add_version


def test_versions_increment_and_are_created_atomically(tmp_path):
    def write_model(directory):
        assert not (tmp_path / "11").exists()
        (directory / "saved_model.pb").touch()

    for name in ("9", "10", "notes"):
        (tmp_path / name).mkdir()
    assert add_version(tmp_path, write_model) == tmp_path / "11"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["10", "11", "9", "notes"]
    assert (tmp_path / "11").stat().st_mode == (tmp_path / "10").stat().st_mode
    with pytest.raises(InputError, match="its parent directory"):
        add_version(tmp_path / "11", write_model)
    with pytest.raises(InputError, match="is a file"):
        add_version(tmp_path / "11" / "saved_model.pb" / "below", write_model)


def test_export_that_differs_from_the_model_is_not_published(tmp_path):
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1, kernel_initializer="ones")])

    def compute_sum(image):
        return {"sum": model(tf.cast(image[0], tf.float32))[0, 0]}

    signatures = {
        "serving_default": Signature(compute_sum, "", {"image": np.ones((1, 1, 3), np.uint8)})
    }
    with pytest.raises(RuntimeError, match="sum differs from the in-memory model's"):
        publish_saved_model(tmp_path, [model], signatures, "", {"sum": 3.1})
    assert not list(tmp_path.iterdir())
    base_path = tmp_path / "Münze [1]*"
    assert publish_saved_model(base_path, [model], signatures, "", {"sum": 3.0}) == base_path / "1"


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="requires /dev/full")
def test_full_disk_raises_os_error_and_leaves_no_version(tmp_path):
    def write_model(directory):
        (directory / "saved_model.pb").symlink_to("/dev/full")
        tf.io.write_file(str(directory / "saved_model.pb"), b"graph")

    with pytest.raises(OSError, match="No space left"):
        add_version(tmp_path, write_model)
    assert not list(tmp_path.iterdir())
