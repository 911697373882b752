"""The serving signatures of a detector, which wrap the graph that `Detector.detect` runs."""

import copy
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import tensorflow as tf

from coinkeras.augmentation.compositing import composite_image, premultiply_alpha
from coinkeras.common.config.detector import MAX_DETECTIONS
from coinkeras.common.keras_settings import use_required_settings
from coinkeras.data.images import limit_image_size
from coinkeras.data.targets import MAX_VIEWS
from coinkeras.detection.detector import Detector
from coinkeras.detection.graph import EncodedViews, PaddedDetections
from coinkeras.detection.result import Detections
from coinkeras.export import images
from coinkeras.export.checks import require_condition
from coinkeras.export.saved_model import prepare_sample_image, publish_saved_model
from coinkeras.export.signature import Row, Signature

_REQUEST_TARGET_NAME, _NAME_PREFIX = "target", "target="
_NOTES = """
A coinkeras detector. B is the batch size; rows are independent. Its exported targets are {names}.

- `image_bytes`: a JPEG or PNG of any size. `image`: RGB pixels.
- `views_bytes`: up to {max_views} JPEGs or PNGs, padded with empty strings. An entry
  `target=NAME` names the target of the files after it; the default name is `target`.
  `views`: RGBA pixels. Pad a view with transparent pixels, and a row with transparent views.
- `boxes` (x, y, w, h in pixels), `scores` and `targets` (names): the detections that score at
  least {threshold}, in descending order of score. After `count` entries they are 0 and "".
"""


@use_required_settings()
def export_detector(detector: Detector, base: Path | str, view: np.ndarray | None = None) -> Path:
    """Export a detector and its targets as a new SavedModel version.

    Args:
        detector: The detector. If it has no targets, `serving_default` is `detect_target`.
        base: The model base path for TF Serving.
        view: uint8 [H, W, 4] RGBA view of a target, for the export check and the warm-up requests.

    Returns:
        The directory of the new version.
    """
    graph, traced = detector.graph, detector.traced
    # These are traced here, outside the loops of the signatures.
    crop_view, encode_view, detect_targets = (
        traced.crop_view,
        traced.encode_view,
        traced.detect_targets,
    )

    def detect_request_targets(
        scene: tf.Tensor, views: tf.Tensor, names: tf.Tensor, input_name: str, decode_view: Callable
    ) -> Row:
        names, target_indices = tf.unique(names)
        message = f"{input_name} must hold from 1 to {MAX_VIEWS} views, besides padding."
        is_valid = (tf.size(target_indices) > 0) & (tf.size(target_indices) <= MAX_VIEWS)
        views, target_indices = (
            require_condition(is_valid, message, x) for x in (views, target_indices)
        )
        encodings = tf.map_fn(
            lambda view: encode_view(crop_view(decode_view(view))),
            views,
            fn_output_signature=graph.encoding_spec,
        )
        detections = detect_targets(scene, EncodedViews(encodings, target_indices))
        return _convert_to_row(detections, names)

    def detect_target(image_bytes: tf.Tensor, views_bytes: tf.Tensor) -> Row:
        scene = images.decode_image(image_bytes, "image_bytes")
        return detect_request_targets(scene, *_name_views(views_bytes), "views_bytes", _decode_view)

    def detect_target_raw(image: tf.Tensor, views: tf.Tensor) -> Row:
        views = tf.boolean_mask(views, _has_opaque_pixels(views))
        names = tf.fill(tf.shape(views)[:1], _REQUEST_TARGET_NAME)
        scene = images.validate_raw_image(image, "image")
        return detect_request_targets(scene, views, names, "views", lambda view: view)

    scene, view = _build_sample_images(view)
    (scene, scene_png), (view, view_png) = prepare_sample_image(scene), prepare_sample_image(view)
    signatures = {
        "detect_target": Signature(
            detect_target,
            "Detects the targets whose views are in the request.",
            {"image_bytes": scene_png, "views_bytes": [view_png]},
        ),
        "detect_target_raw": Signature(
            detect_target_raw,
            f'As `detect_target`, on pixels, for one target named "{_REQUEST_TARGET_NAME}".',
            {"image": scene, "views": view[None]},
        ),
    }
    names = [name.decode() for name in _encode_names(detector.targets)]
    if names:
        signatures |= _build_exported_signatures(detector, scene, scene_png)
    else:
        signatures["serving_default"] = signatures["detect_target"]
        detector = copy.copy(detector)
        detector.add_target(_REQUEST_TARGET_NAME, view)
    expected = _build_expected_row(detector.detect(scene))
    notes = _NOTES.format(
        names=json.dumps(names, ensure_ascii=False),
        max_views=MAX_VIEWS,
        threshold=graph.config.threshold,
    )
    return publish_saved_model(Path(base), graph.models, signatures, notes, expected)


def _build_exported_signatures(
    detector: Detector, scene: np.ndarray, scene_png: bytes
) -> dict[str, Signature]:
    """Build the signatures that detect the detector's own targets."""
    encodings, target_indices = detector.encoded_views
    # Variables are stored in the checkpoint. Constants would count toward the graph size limit.
    variables = tf.nest.map_structure(lambda x: tf.Variable(x, trainable=False), encodings)
    names, detect_targets = _encode_names(detector.targets), detector.traced.detect_targets

    def detect_scene(scene: tf.Tensor) -> Row:
        values = tf.nest.map_structure(lambda variable: variable.read_value(), variables)
        return _convert_to_row(detect_targets(scene, EncodedViews(values, target_indices)), names)

    return {
        "serving_default": Signature(
            lambda image_bytes: detect_scene(images.decode_image(image_bytes, "image_bytes")),
            "Detects the targets that were exported with the model.",
            {"image_bytes": scene_png},
        ),
        "detect_raw": Signature(
            lambda image: detect_scene(images.validate_raw_image(image, "image")),
            "As `serving_default`, on pixels.",
            {"image": scene},
        ),
    }


def _name_views(entries: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Split a row of `views_bytes` into its files and the name of each one's target."""
    is_name = tf.strings.substr(entries, 0, len(_NAME_PREFIX)) == _NAME_PREFIX
    names = tf.strings.substr(tf.boolean_mask(entries, is_name), len(_NAME_PREFIX), -1)
    names = tf.concat([[_REQUEST_TARGET_NAME], names], 0)
    names = tf.gather(names, tf.cumsum(tf.cast(is_name, tf.int32)))
    is_view = ~is_name & (entries != "")
    return tf.boolean_mask(entries, is_view), tf.boolean_mask(names, is_view)


def _encode_names(names: list[str]) -> list[bytes]:
    return [name.encode(errors="replace") for name in names]


def _convert_to_row(detections: PaddedDetections, names: list[bytes] | tf.Tensor) -> Row:
    """Return a signature's outputs, with static shapes and with names for target indices."""
    target_indices = tf.ensure_shape(detections.target_indices, [MAX_DETECTIONS])
    return {
        "boxes": tf.ensure_shape(detections.boxes, [MAX_DETECTIONS, 4]),
        "scores": tf.ensure_shape(detections.scores, [MAX_DETECTIONS]),
        "targets": tf.gather(tf.concat([[b""], names], 0), target_indices + 1),
        "count": tf.ensure_shape(detections.detection_count, []),
    }


def _build_expected_row(detections: Detections) -> dict[str, Any]:
    """Return the outputs that a signature must give where `Detector.detect` gives `detections`."""
    padding = MAX_DETECTIONS - len(detections)
    return {
        "count": len(detections),
        "boxes": np.pad(detections.boxes, [(0, padding), (0, 0)]),
        "scores": np.pad(detections.scores, (0, padding)),
        "targets": _encode_names(detections.targets) + [b""] * padding,
    }


def _has_opaque_pixels(views: tf.Tensor) -> tf.Tensor:
    return tf.reduce_any(views[..., 3] > 127, (-2, -1))


def _decode_view(content: tf.Tensor) -> tf.Tensor:
    view = images.decode_image(content, "views_bytes", keep_alpha=True)
    message = "views_bytes contains a fully transparent view."
    return require_condition(_has_opaque_pixels(view), message, view)


def _build_sample_images(view: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Return a gray scene that contains `view`, and the view. The default is random colors."""
    if view is None:
        colors = np.random.default_rng(0).integers(256, size=(6, 6, 3), dtype=np.uint8)
        view = cv2.cvtColor(cv2.resize(colors, (96, 96)), cv2.COLOR_RGB2RGBA)
    view = limit_image_size(view, 128)
    layer = np.pad(premultiply_alpha(view[..., :3], view[..., 3]), [(96, 96), (128, 128), (0, 0)])
    return composite_image(layer, np.full((*layer.shape[:2], 3), 128, np.uint8)), view
