"""`.keras` files with seeded weights, and seeded inputs for their models.

A large file is stored as a manifest: its JSON members, and the path, shape and dtype of each
dataset in its HDF5 member. The release and the tests build the same file from the manifest.
"""

import io
import json
import zipfile
import zlib

import h5py
import keras
import numpy as np

WEIGHTS_MEMBER = "model.weights.h5"
IMAGE_SIZE = 64
MAX_SAMPLE_COUNT = 64


def extract_manifest(keras_path):
    """Return the contents of the `.keras` file at `keras_path`, without the weight values."""
    manifest = {"members": {}, "groups": [], "datasets": {}}

    def add_node(path, node):
        if isinstance(node, h5py.Dataset):
            manifest["datasets"][path] = {"shape": node.shape, "dtype": str(node.dtype)}
        else:
            manifest["groups"].append([path, dict(node.attrs)])

    with zipfile.ZipFile(keras_path) as archive:
        for name in sorted(set(archive.namelist()) - {WEIGHTS_MEMBER}):
            manifest["members"][name] = json.loads(archive.read(name))
        with h5py.File(io.BytesIO(archive.read(WEIGHTS_MEMBER))) as weights_file:
            weights_file.visititems(add_node)
    return manifest


def write_keras_file(manifest, keras_path):
    """Write the `.keras` file of `manifest`. Each weight is seeded by its HDF5 path."""
    buffer = io.BytesIO()
    with h5py.File(buffer, "w") as weights_file:
        for path, attributes in manifest["groups"]:
            weights_file.require_group(path).attrs.update(attributes)
        for path, spec in manifest["datasets"].items():
            weights_file[path] = _generate_weight(path, spec["shape"]).astype(spec["dtype"])
    with zipfile.ZipFile(keras_path, "w") as archive:
        for name, content in manifest["members"].items():
            archive.writestr(name, json.dumps(content))
        archive.writestr(WEIGHTS_MEMBER, buffer.getvalue())


def sample_outputs(model):
    """Return evenly spaced values of each output of `model`, for seeded inputs."""
    inputs = keras.tree.map_structure(_generate_input, model.input)
    outputs = [np.ravel(output) for output in keras.tree.flatten(model(inputs))]
    return [output[:: output.size // MAX_SAMPLE_COUNT + 1].tolist() for output in outputs]


def assert_outputs_match(model, expected_outputs):
    """Assert that `sample_outputs(model)` is within 0.01 % of each expected output's peak."""
    for actual, expected in zip(sample_outputs(model), expected_outputs, strict=True):
        np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-4 * np.abs(expected).max())


def _generate_weight(path, shape):
    uniform = np.random.default_rng(zlib.crc32(path.encode())).random(shape, np.float32)
    if len(shape) < 2:
        return 0.05 + 0.1 * uniform  # Positive, because some vectors are variances.
    is_depthwise = len(shape) == 4 and shape[-1] == 1 and shape[0] > 1
    fan_in = np.prod(shape[:2] if is_depthwise else shape[:-1])
    gain = 0.1 if is_depthwise else 1  # Offsets the factors of 6 in MobileNetV3's activations.
    return (2 * uniform - 1) * np.float32(gain * np.sqrt(3 / fan_in))


def _generate_input(tensor):
    """A batch of one. A free image dimension is IMAGE_SIZE, and any other free dimension is 2."""
    _, *sizes = tensor.shape
    defaults = ([2] * len(sizes) + [IMAGE_SIZE, IMAGE_SIZE, 2] * (len(sizes) > 2))[-len(sizes) :]
    shape = (1, *(size or default for size, default in zip(sizes, defaults, strict=True)))
    uniform = np.random.default_rng(zlib.crc32(tensor.name.encode())).random(shape, np.float32)
    match tensor.name:
        case "sizes":
            return np.full(shape, IMAGE_SIZE, np.int32)
        case "regions":
            return 24 * uniform + np.float32([0, 0, 40, 40])
        case "image" | "images" | "scene" | "views":
            return 255 * uniform
    return uniform
