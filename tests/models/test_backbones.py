import subprocess
from pathlib import Path

import keras
import numpy as np
import pytest

from coinkeras.common.storage.hub import DIRECTORY_VARIABLE, fetch_weights_file
from coinkeras.errors import InputError
from coinkeras.models.backbones import BACKBONES, build_backbone

# The height is even and the width odd, because Keras and PyTorch pad strided layers differently.
IMAGE = np.random.default_rng(0).uniform(0, 255, (2, 64, 75, 3)).astype(np.float32)


@pytest.fixture(scope="module")
def reference_features(tmp_path_factory, torch_python):
    directory = tmp_path_factory.mktemp("oracle")
    np.save(directory / "image.npy", IMAGE)
    weight_paths = [fetch_weights_file(name) for name in ("mobilenetv3", "resnet18", "vgg16")]
    script = Path(__file__).with_name("backbone_oracle.py")
    subprocess.run(
        [torch_python, script, directory / "image.npy", directory / "out.npz", *weight_paths],
        check=True,
    )
    return np.load(directory / "out.npz")


@pytest.mark.parametrize("name", BACKBONES)
def test_features_match_pytorch(name, reference_features):
    features = build_backbone(name)(IMAGE)
    assert {f"{name}/{key}" for key in features} == {k for k in reference_features if name in k}
    for key, feature in features.items():
        expected = reference_features[f"{name}/{key}"]
        np.testing.assert_allclose(feature, expected, atol=2e-4 * np.abs(expected).max())


@pytest.mark.parametrize("name", BACKBONES)
def test_round_trip_through_a_keras_file(name, tmp_path):
    model = build_backbone(name, max_stride=8)
    model.save(tmp_path / "model.keras")
    features = keras.saving.load_model(tmp_path / "model.keras")(IMAGE)
    for key, expected in model(IMAGE).items():
        np.testing.assert_array_equal(features[key], expected)


def test_max_stride_truncates_the_network():
    model = build_backbone("resnet18", pretrained=False, max_stride=8)
    shapes = {key: feature.shape[1:] for key, feature in model(IMAGE).items()}
    assert shapes == {"s2": (32, 38, 64), "s4": (16, 19, 64), "s8": (8, 10, 128)}


def test_weights_directory_replaces_the_hub(tmp_path, monkeypatch):
    expected = build_backbone("mobilenetv3", max_stride=2).get_weights()
    (tmp_path / "mobilenetv3.safetensors").symlink_to(fetch_weights_file("mobilenetv3"))
    (tmp_path / "vgg16.safetensors").write_bytes(b"truncated")
    monkeypatch.setenv(DIRECTORY_VARIABLE, str(tmp_path))
    np.testing.assert_equal(build_backbone("mobilenetv3", max_stride=2).get_weights(), expected)
    with pytest.raises(InputError, match=r"resnet18\.safetensors does not exist"):
        build_backbone("resnet18")
    with pytest.raises(InputError, match=r"vgg16\.safetensors is damaged"):
        build_backbone("vgg16")
