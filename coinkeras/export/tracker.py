"""A tracker's serving signatures, around the graph that `TrackingSession.step` runs."""

from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import tensorflow as tf

from coinkeras.augmentation.rendering.demo_clip import draw_demo_clip
from coinkeras.common.keras_settings import use_required_settings
from coinkeras.data.annotation import Annotation
from coinkeras.data.images import limit_image_size
from coinkeras.errors import InputError
from coinkeras.export import images
from coinkeras.export.enrollment import TemplateEnroller
from coinkeras.export.saved_model import SAMPLE_SIZE, prepare_sample_image, publish_saved_model
from coinkeras.export.signature import INPUT_SPECS, Row, Signature
from coinkeras.export.tensor_codec import TensorCodec
from coinkeras.tracking.builder import ObjectModel, create_prompts, enroll_prompts
from coinkeras.tracking.core.template import Template
from coinkeras.tracking.joint_step import create_track, step_tracks
from coinkeras.tracking.presets import require_shared_weights
from coinkeras.tracking.result import SIDE_OF_LABEL
from coinkeras.tracking.session import TrackingSession
from coinkeras.tracking.tracker import Tracker

MAX_STATE_BYTES = 256_000
_IMAGE_OUTPUTS = (
    *("visible", "side", "box", "confidence"),
    *("p_obverse", "p_appearance", "p_shape", "i5", "i10"),
)
_VIDEO_OUTPUTS = (*_IMAGE_OUTPUTS, "tilt_deg", "p_flip", "evidence")
_DESCRIPTION = """
A coinkeras tracker{scope}. B is the batch size, and the rows are independent.

- `image_bytes`: a JPEG or PNG of any size. `image`: RGB pixels.
- `mask_bytes` (a grayscale PNG) and `mask`: 0 background, 1 obverse, 2 reverse.
- `side`: "obverse", "reverse", or "" when not `visible`. `box`: x, y, w, h in pixels.
- `confidence`: the probability that the mask is on the object.
- `corners`: x, y of the face's corners, clockwise from its top left; zeros unless `has_pose`.
- `p_obverse`: the fused probability. `p_appearance`, `p_shape`: each cue alone.
- `state_bytes`: {size} opaque bytes, valid for this version of the model only.
"""


@use_required_settings()
def export_tracker(tracker: Tracker, base: Path | str, sample: np.ndarray) -> Path:
    """Write a tracker, with its object built in, as the next version of a served model.

    Args:
        tracker: adapted to the object. Its state is not changed.
        base: the model base path.
        sample: an RGB frame with the object, for the export's check and its warm-up requests.

    Returns:
        The version's directory.
    """
    # Constants would be folded into the arithmetic, which then rounds unlike `Tracker.step`.
    variables = tf.nest.map_structure(lambda x: tf.Variable(x, trainable=False), tracker.template)
    return _publish_tracker(
        ObjectModel(tracker.graph, tracker.template),
        Path(base),
        sample,
        lambda: tf.nest.map_structure(tf.convert_to_tensor, variables),
    )


@use_required_settings()
def export_tracking_session(session: TrackingSession, base: Path | str) -> Path:
    """Write a tracker for any object, which clients enroll, as the next version of a served model.

    Args:
        session: gives the weights and the options. Its objects are not exported.
        base: the model base path.

    Returns:
        The version's directory.
    """
    require_shared_weights(session.config.checkpoint)
    frame, labels, _ = next(draw_demo_clip())
    (image, png), mask = prepare_sample_image(frame), limit_image_size(labels, SAMPLE_SIZE)
    mask_png = tf.io.encode_png(mask[..., None]).numpy()
    prompts = create_prompts([Annotation(image, mask > 0)], [], ())
    model = enroll_prompts(None, prompts, session.graph, session.config)
    enroller = TemplateEnroller(model.graph)
    enroll = Signature(
        enroller.enroll_row,
        "Adds a prompt to `template_bytes`, which is empty for a new object. `mask_bytes` is a PNG "
        "that is not black on the object. The obverse comes first.",
        {"image_bytes": png, "mask_bytes": mask_png, "side": "obverse", "template_bytes": b""},
    )
    return _publish_tracker(
        model,
        Path(base),
        image,
        enroller.codec.unpack_tensors,
        {"template_bytes": enroller.codec.pack_tensors(model.template).numpy()},
        {"enroll": enroll},
    )


def _publish_tracker(
    model: ObjectModel,
    base: Path,
    sample: np.ndarray,
    read_template: Callable[..., Template],
    template_example: Mapping[str, bytes] = {},
    other_signatures: Mapping[str, Signature] = {},
) -> Path:
    """Publish the tracking signatures, whose inputs `template_example` go to `read_template`."""
    graph, track = model.graph, create_track(model)
    step = graph.trace_step(model.template)
    specs = tf.nest.map_structure(tf.TensorSpec.from_tensor, track.state)
    codec = TensorCodec(specs, "state_bytes", "Start again with empty state_bytes.")
    state_size = len(codec.pack_tensors(track.state).numpy())
    if state_size > MAX_STATE_BYTES:
        raise InputError(
            f"The state takes {state_size} bytes, over {MAX_STATE_BYTES}. Reduce crop or sam_size."
        )

    # Traced once, so that the signatures share one copy of the graph.
    @tf.function(
        input_signature=[INPUT_SPECS[name] for name in ("image", "state_bytes", *template_example)],
        autograph=False,
    )
    def track_frame(image: tf.Tensor, state_bytes: tf.Tensor, *template_bytes: tf.Tensor) -> Row:
        template = read_template(*template_bytes)
        state = tf.cond(
            state_bytes == "",
            lambda: graph.create_state(template),
            lambda: codec.unpack_tensors(state_bytes),
        )
        output, state = step(images.validate_raw_image(image, "image"), template, state)
        return {
            name: x for name, x in output.get_measurements().items() if name in _VIDEO_OUTPUTS
        } | {
            "has_pose": output.geometry.has_pose,
            "corners": tf.ensure_shape(output.geometry.corners, (4, 2)),
            "mask": tf.ensure_shape(output.mask, (None, None)),
            "side": tf.gather([side or "" for side in SIDE_OF_LABEL], output.label),
            "state_bytes": codec.pack_tensors(state),
        }

    def run_row(**inputs: tf.Tensor) -> Row:
        """Track an encoded or a raw image; with an initial state unless there is `state_bytes`."""
        is_raw = "image" in inputs
        row = track_frame(
            inputs["image"]
            if is_raw
            else images.decode_image(inputs["image_bytes"], "image_bytes"),
            inputs.get("state_bytes", ""),
            *(inputs[name] for name in template_example),
        )
        if "state_bytes" not in inputs:
            row = {name: row[name] for name in (*_IMAGE_OUTPUTS, "has_pose", "corners", "mask")}
        if not is_raw:
            row["mask_bytes"] = tf.io.encode_png(row.pop("mask")[..., None], compression=1)
        return row

    image, png = prepare_sample_image(sample)
    encoded, raw = {"image_bytes": png, **template_example}, {"image": image, **template_example}
    signatures = {
        "serving_default": Signature(run_row, "Searches the whole of one image.", encoded),
        "track": Signature(
            run_row,
            "One frame of a video. Send empty `state_bytes` first, and then the last response's.",
            encoded | {"state_bytes": b""},
        ),
        "segment_raw": Signature(run_row, "As `serving_default`, on pixels.", raw),
        "track_raw": Signature(run_row, "As `track`, on pixels.", raw | {"state_bytes": b""}),
        **other_signatures,
    }
    ((result, _),) = step_tracks(image, [track], [None])
    expected = {name: getattr(result, name) for name in (*_IMAGE_OUTPUTS, "mask")}
    expected["side"] = result.side or ""
    scope = " for any object" if template_example else ", adapted to one object"
    description = _DESCRIPTION.format(scope=scope, size=state_size)
    return publish_saved_model(base, graph.segmenter.models, signatures, description, expected)
