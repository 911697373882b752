"""Exported trackers against the in-memory ones.

A runtime takes seconds to optimize each signature at its first call. So every preset runs in the C
loader, all but `accurate` in TensorFlow 2.15, and only `fast` in this process, with all signatures.
"""

import base64
import csv
import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import tensorflow as tf

from coinkeras import InputError, Tracker, TrackingSession
from coinkeras.augmentation.rendering.demo_clip import draw_demo_clip
from coinkeras.export.tracker import export_tracker, export_tracking_session
from coinkeras.tracking.core.template import build_template_spec
from coinkeras.tracking.joint_step import create_track, step_tracks
from tests.export.conftest import LoadedExport
from tests.planar_scenes import compute_iou, create_pose, render_frames

# The demo clip's frame size and frames, which include a flip, and the preset's overrides.
PRESETS = {
    "fast": ((427, 240), range(2, 28), {"views": 4}),
    "accurate": ((427, 240), range(8, 24, 2), {"views": 4, "sam_size": 128}),
    "thesis": ((128, 72), range(2, 28, 8), {"views": 4, "steps": 4}),
}
ACCURATE = pytest.param("accurate", marks=pytest.mark.slow)
fast_preset_only = pytest.mark.parametrize("export_case", ["fast"], indirect=True)


def encode_png(image):
    return tf.io.encode_png(np.atleast_3d(image), compression=1).numpy()


def decode_mask(content):
    return tf.io.decode_png(content).numpy()[..., 0]


def create_enroll_inputs(image, labels, template_bytes):
    side = b"obverse" if labels.max() == 1 else b"reverse"
    files = {"image_bytes": [encode_png(image)], "mask_bytes": [encode_png(labels)]}
    return files | {"side": [side], "template_bytes": template_bytes}


@pytest.fixture(params=["fast", ACCURATE, "thesis"])
def export_case(request, export_cache, tmp_path_factory):
    """A preset's tracker, its clip and its export: for any object, unless it is fine-tuned."""
    if request.param not in export_cache:
        size, indices, overrides = PRESETS[request.param]
        clip = [
            (
                cv2.resize(frame, size, interpolation=cv2.INTER_AREA),
                cv2.resize(labels, size, interpolation=0),
            )
            for frame, labels, _ in islice(
                draw_demo_clip(), indices.start, indices.stop, indices.step
            )
        ]
        tracker = Tracker.from_preset(request.param, obverse=clip[0], reverse=clip[-1], **overrides)
        base = tmp_path_factory.mktemp("export")
        if tracker.session.graph:
            directory = export_tracking_session(tracker.session, base)
        else:
            directory = export_tracker(tracker, base, clip[0][0])
        export_cache[request.param] = SimpleNamespace(
            tracker=tracker, export=LoadedExport(directory), clip=clip
        )
    return export_cache[request.param]


@pytest.fixture
def enrolled(export_case):
    """The clip's object from `enroll`: its bytes, and an in-memory track on those tensors."""
    if not hasattr(export_case, "enrolled"):
        template_bytes = [b""]
        for image, labels in (export_case.clip[0], export_case.clip[-1]):
            inputs = create_enroll_inputs(image, labels, template_bytes)
            template_bytes = export_case.export("enroll", **inputs)["template_bytes"]
        model = export_case.tracker.session.get_model(Tracker.OBJECT_NAME)
        specs, header_length = build_template_spec(model.template), 37
        parts = tf.io.parse_tensor(template_bytes[0][header_length:], tf.string)
        dtypes = [spec.dtype for spec in tf.nest.flatten(specs)]
        tensors = list(map(tf.io.parse_tensor, parts, dtypes, strict=True))
        track = create_track(model._replace(template=tf.nest.pack_sequence_as(specs, tensors)))
        export_case.enrolled = SimpleNamespace(template_bytes=template_bytes[0], track=track)
    return export_case.enrolled


def assert_row_equals(result, outputs, row):
    mask = decode_mask(outputs["mask_bytes"][row])
    assert mask.shape == result.mask.shape
    assert (mask != result.mask).sum() <= 0.01 * (result.mask > 0).sum()
    assert outputs["side"][row].decode() == (result.side or "")
    has_pose = result.corners is not None
    expected = vars(result) | {"has_pose": has_pose, "corners": result.corners if has_pose else 0}
    for name in outputs.keys() - {"mask_bytes", "side", "state_bytes"}:
        assert np.isfinite(outputs[name][row]).all()
        tolerance = 0.05 if name == "corners" else 1e-3
        np.testing.assert_allclose(outputs[name][row], expected[name], atol=tolerance, err_msg=name)


@pytest.mark.parametrize("export_case", ["fast", ACCURATE], indirect=True)
def test_two_objects_enrolled_in_the_c_loader_get_the_sessions_masks(export_case, tmp_path):
    session = TrackingSession(export_case.tracker.config)
    rings = render_frames([create_pose(100 + 6 * index) for index in range(len(export_case.clip))])
    clip = [
        (
            np.vstack([frame, ring_frame[70:230, :427]]),
            np.pad(labels, [(0, 160), (0, 0)]),
            np.pad(ring[70:230, :427], [(240, 0), (0, 0)]),
        )
        for (frame, labels), (ring_frame, ring) in zip(export_case.clip, rings, strict=True)
    ]
    session.add_annotations("coin", obverse=clip[0][:2], reverse=clip[-1][:2])
    session.add_annotations("ring", obverse=clip[0][::2])
    requests = [
        ("enroll", create_enroll_inputs(*clip[0][:2], [b""])),
        ("enroll", create_enroll_inputs(*clip[-1][:2], (0, "template_bytes"))),
        ("enroll", create_enroll_inputs(*clip[0][::2], [b""])),
    ]
    for index, (frame, *_) in enumerate(clip):
        for request_index in (1, 2):
            inputs = {
                "image_bytes": [encode_png(frame)],
                "template_bytes": (request_index, "template_bytes"),
                "state_bytes": (len(requests) - 2, "state_bytes") if index else [b""],
            }
            requests.append(("track", inputs))
    _, coin, _, *responses = export_case.export.run_in_c_loader(requests, tmp_path)
    assert coin["prompt_count"] == 2 and len(coin["template_bytes"][0]) < 1_000_000
    results = [result for frame, *_ in clip for result in session.step(frame).values()]
    for result, outputs in zip(results, responses, strict=True):
        assert outputs["side"][0].decode() == (result.side or "")
        assert (
            not result.visible
            or compute_iou(decode_mask(outputs["mask_bytes"][0]), result.mask) >= 0.99
        )
        assert len(outputs["state_bytes"][0]) < 256_000
    assert {result.side for result in results[2:-2:2]} >= {"obverse", "reverse"}
    assert compute_iou(results[-1].mask, clip[-1][2]) > 0.8


@pytest.mark.parametrize("export_case", ["thesis"], indirect=True)
def test_a_built_in_object_matches_the_python_tracker_in_the_c_loader(export_case, tmp_path):
    frames = [frame for frame, _ in export_case.clip] + [np.zeros((1, 1, 3), np.uint8)]
    requests = [
        (
            "track",
            {"image_bytes": [encode_png(x)], "state_bytes": (i - 1, "state_bytes") if i else [b""]},
        )
        for i, x in enumerate(frames)
    ]
    responses = export_case.export.run_in_c_loader(requests, tmp_path)
    export_case.tracker.reset()
    for frame, outputs in zip(frames, responses, strict=True):
        assert_row_equals(export_case.tracker.step(frame), outputs, 0)
    with pytest.raises(InputError, match="cannot be exported for any object"):
        export_tracking_session(export_case.tracker.session, tmp_path)


def test_saved_model_meets_the_tf_serving_constraints(export_case):
    export_case.export.assert_meets_rest_rules()
    tracker = export_case.tracker
    weights = {id(v): v.numpy().nbytes for x in tracker.graph.segmenter.models for v in x.weights}
    built_in = () if tracker.session.graph else tf.nest.flatten(tracker.template)
    template_bytes = sum(np.array(x.numpy()).nbytes for x in built_in)
    export_case.export.assert_stock_ops_and_weights_once(sum(weights.values()) + template_bytes)


@pytest.mark.parametrize("export_case", ["fast", "thesis"], indirect=True)
def test_warm_up_requests_run_in_tensorflow_2_15(export_case, tf215_python, tmp_path):
    names = export_case.export.signatures.keys() & {"enroll", "track"}
    replayed = export_case.export.replay_in_tensorflow_2_15(names, tmp_path)
    inputs, outputs = replayed["track"]
    image = tf.io.decode_png(inputs["image_bytes"][0]).numpy()
    tracker = export_case.tracker
    if "enroll" in names:
        enroll_inputs, enroll_outputs = replayed["enroll"]
        assert len(enroll_outputs["template_bytes"][0]) == pytest.approx(
            len(inputs["template_bytes"][0]), rel=0.01
        )
        mask = decode_mask(enroll_inputs["mask_bytes"][0])
        tracker = Tracker(TrackingSession(tracker.config), (image, mask))
    tracker.reset()
    result = tracker.step(image)
    # The arccosine is ill-conditioned near 0°.
    np.testing.assert_allclose(
        *np.cos(np.radians([outputs.pop("tilt_deg")[0], result.tilt_deg])), atol=1e-3
    )
    assert_row_equals(result, outputs, 0)


@fast_preset_only
def test_interleaved_videos_match_the_python_tracker(export_case, enrolled):
    """The flip clip, and in the same batches a third of it, backward and upside down."""
    frames = [frame for frame, _ in export_case.clip]
    videos = [frames, [frame[::-1, 8:] for frame in frames[::-1][: len(frames) // 3]]]
    tracks, states = [enrolled.track] * 2, [b"", b""]
    for index in range(len(frames)):
        order = [v for v in (index % 2, 1 - index % 2) if index < len(videos[v])]
        outputs = export_case.export(
            "track",
            image_bytes=[encode_png(videos[v][index]) for v in order],
            template_bytes=[enrolled.template_bytes] * len(order),
            state_bytes=[states[v] for v in order],
        )
        for row, v in enumerate(order):
            ((result, tracks[v]),) = step_tracks(videos[v][index], [tracks[v]], [None])
            assert_row_equals(result, outputs, row)
            states[v] = outputs["state_bytes"][row]


@fast_preset_only
def test_single_images_of_any_size_match_the_python_tracker(export_case, enrolled):
    images = [
        export_case.clip[-2][0],
        np.zeros((1, 1, 3), np.uint8),
        np.full((33, 7, 3), 255, np.uint8),
    ]
    outputs = export_case.export(
        "serving_default",
        image_bytes=[encode_png(image) for image in images],
        template_bytes=[enrolled.template_bytes] * 3,
    )
    assert outputs.keys() >= {"mask_bytes", "visible", "p_appearance", "p_shape", "i5", "i10"}
    for row, image in enumerate(images):
        assert_row_equals(step_tracks(image, [enrolled.track], [None])[0][0], outputs, row)


@fast_preset_only
def test_raw_and_encoded_signatures_match_and_share_a_state(export_case, enrolled):
    def run_signature(name, **inputs):
        return export_case.export(name, template_bytes=[enrolled.template_bytes], **inputs)

    (first_frame, _), (frame, _), *_ = export_case.clip
    first = run_signature("track_raw", image=[first_frame], state_bytes=[b""])
    single = run_signature("segment_raw", image=[first_frame])
    export_case.export.assert_outputs_match(single, {key: first[key] for key in single})
    raw = run_signature("track_raw", image=[frame], state_bytes=first["state_bytes"])
    encoded = run_signature(
        "track", image_bytes=[encode_png(frame)], state_bytes=first["state_bytes"]
    )
    assert raw["mask"].any()
    np.testing.assert_array_equal(raw.pop("mask")[0], decode_mask(encoded.pop("mask_bytes")[0]))
    export_case.export.assert_outputs_match(raw, encoded)
    with pytest.raises(tf.errors.InvalidArgumentError, match="image is damaged, empty"):
        run_signature("segment_raw", image=np.zeros((1, 0, 4, 3), np.uint8))


@fast_preset_only
def test_invalid_requests_name_the_cause(export_case, enrolled):
    (frame, labels), template = export_case.clip[0], enrolled.template_bytes
    image = encode_png(frame)
    track = {"image_bytes": [image], "template_bytes": [template], "state_bytes": [b""]}
    (state,) = export_case.export("track", **track)["state_bytes"]
    valid_inputs = {"track": track, "enroll": create_enroll_inputs(frame, labels, [b""])}
    noise = np.random.default_rng(0).integers(2, size=(1500, 1500), dtype=np.uint8)
    for signature, changes, message in [
        ("track", {"image_bytes": [b"junk"]}, "image_bytes is damaged"),
        ("track", {"image_bytes": [image[:999]]}, "image_bytes_is_damaged"),
        ("track", {"state_bytes": [state[:-1]]}, "state_bytes is damaged"),
        ("track", {"state_bytes": [state, state]}, "the same number of rows"),
        ("track", {"state_bytes": [template]}, "state_bytes is from another export"),
        ("track", {"template_bytes": [b""]}, "template_bytes is damaged"),
        ("enroll", {"template_bytes": [template[:-1]]}, "template_bytes is damaged"),
        ("enroll", {"mask_bytes": [b"junk"]}, "mask_bytes is damaged"),
        ("enroll", {"mask_bytes": [encode_png(labels[1:])]}, "differs from image_bytes in size"),
        ("enroll", {"mask_bytes": [encode_png(0 * labels)]}, "mask_bytes is empty"),
        ("enroll", {"side": ["heads"]}, "side is unknown"),
        ("enroll", {"side": ["reverse"]}, "Enroll the obverse first"),
        ("enroll", create_enroll_inputs(noise, noise, [template]), "would exceed"),
    ]:
        with pytest.raises(tf.errors.InvalidArgumentError, match=message):
            export_case.export(signature, **valid_inputs[signature] | changes)


def create_fake_server(export):
    """The REST row format as TF Serving documents it, for requests of one row."""

    def convert_to_json(name, value):
        if name.endswith("_bytes"):
            return {"b64": base64.b64encode(value).decode()}
        return value.decode() if isinstance(value, bytes) else value.tolist()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            assert self.path == "/v1/models/coin:predict"
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            inputs = {
                name: [base64.b64decode(value["b64"]) if name.endswith("_bytes") else value]
                for name, value in request["instances"][0].items()
            }
            outputs = export(request["signature_name"], **inputs)
            row = {name: convert_to_json(name, values[0]) for name, values in outputs.items()}
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"predictions": [row]}, allow_nan=False).encode())

    return HTTPServer(("127.0.0.1", 0), Handler)


@fast_preset_only
def test_the_rest_client_enrolls_an_object_and_tracks_a_video(export_case, tmp_path):
    clip = [
        (frame[:, :-1], labels[:, :-1]) for frame, labels in export_case.clip[:3]
    ]  # Even width.
    video = cv2.VideoWriter(
        str(tmp_path / "a.avi"), cv2.VideoWriter.fourcc(*"FFV1"), 30, (426, 240)
    )
    for frame, _ in clip:
        video.write(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))
    video.release()
    (tmp_path / "mask.png").write_bytes(encode_png(clip[1][1]))
    client = Path(__file__).parents[2] / "tools" / "rest_client.py"
    arguments = [tmp_path / "a.avi", tmp_path, "--obverse", "1", tmp_path / "mask.png"]
    with create_fake_server(export_case.export) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/v1/models/coin"
        subprocess.run([sys.executable, client, url, *arguments], check=True)
        server.shutdown()
    tracker = Tracker(TrackingSession(export_case.tracker.config), clip[1])
    rows = csv.DictReader((tmp_path / "track.csv").read_text().splitlines())
    for row, (frame, _) in zip(rows, clip, strict=True):
        mask = (tmp_path / "masks" / f"{int(row['frame']):05}.png").read_bytes()
        outputs = {"mask_bytes": [mask], "side": [row["side"].encode()]}
        assert_row_equals(
            tracker.step(frame), outputs | {"p_obverse": [float(row["p_obverse"])]}, 0
        )
