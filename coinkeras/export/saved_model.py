"""Writing a SavedModel, and verifying it before it becomes visible to the server."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from coinkeras.data.images import limit_image_size
from coinkeras.export.signature import Signature
from coinkeras.export.signature_docs import format_signature_docs
from coinkeras.export.versions import add_version
from coinkeras.export.warmup import write_warmup_requests

SAMPLE_SIZE = 640
TOLERANCE = 1e-3


def prepare_sample_image(image: np.ndarray) -> tuple[np.ndarray, bytes]:
    """Downscale an image for the warm-up requests.

    Args:
        image: uint8 [H, W, C].

    Returns:
        The image at no more than `SAMPLE_SIZE` pixels in width and height, and its PNG file.
    """
    resized_image = limit_image_size(image, SAMPLE_SIZE)
    return resized_image, tf.io.encode_png(resized_image).numpy()


def publish_saved_model(
    base_path: Path,
    models: Sequence[keras.Model],
    signatures: Mapping[str, Signature],
    notes: str,
    expected_outputs: Mapping[str, Any],
) -> Path:
    """Write a SavedModel, reload and verify it, and add it to `base_path` as the next version.

    Args:
        base_path: TF Serving's model base path.
        models: The models whose weights the signatures use.
        signatures: The signatures by name, including "serving_default".
        notes: Markdown for the start of signatures.md.
        expected_outputs: The in-memory model's outputs for the example of "serving_default",
            without a batch dimension. "mask" is compared with the decoded `mask_bytes`.

    Returns:
        The version's directory.
    """
    archive = keras.export.ExportArchive()
    for model in models:
        archive.track(model)
    for name, signature in signatures.items():
        archive.add_endpoint(name, signature.trace_batch_function())

    def write_model(directory: Path) -> None:
        archive.write_out(str(directory), verbose=False)
        loaded_model = tf.saved_model.load(str(directory))
        example = signatures["serving_default"].create_example_batch()
        _check_outputs(loaded_model.signatures["serving_default"](**example), expected_outputs)
        (assets_directory := directory / "assets.extra").mkdir()
        write_warmup_requests(assets_directory / "tf_serving_warmup_requests", signatures)
        docs = format_signature_docs(notes, signatures, loaded_model.signatures)
        (assets_directory / "signatures.md").write_text(docs, encoding="utf-8")

    return add_version(base_path, write_model)


def _check_outputs(outputs: Mapping[str, tf.Tensor], expected_outputs: Mapping[str, Any]) -> None:
    for name, value in expected_outputs.items():
        if name == "mask":
            mask = tf.io.decode_png(outputs["mask_bytes"][0])[..., 0].numpy()
            is_equal = bool(np.count_nonzero(mask != value) <= 0.01 * np.count_nonzero(value))
        elif outputs[name].dtype.is_floating:
            is_equal = np.allclose(outputs[name][0], value, TOLERANCE, TOLERANCE)
        else:
            is_equal = np.array_equal(outputs[name][0], tf.constant(value))
        if not is_equal:
            raise RuntimeError(
                f"The export's {name} differs from the in-memory model's; not published."
            )
