import subprocess
from pathlib import Path

import cv2
import numpy as np
import pytest
from keras import ops

from coinkeras.models.sam2.memory_attention import FrameMemory
from coinkeras.models.sam2.prompt_encoder import PointLabel
from coinkeras.models.sam2.video_model import Sam2Video

IMAGE_SIZE = 128
NOISE = np.random.default_rng(0).uniform(0, 255, (2, 12, 12, 3)).astype(np.float32)
IMAGE = np.stack([cv2.resize(noise, (IMAGE_SIZE, IMAGE_SIZE)) for noise in NOISE])
POINTS = np.float32([[[50, 30], [15, 100]], [[90, 45], [75, 55]]])
POINT_LABELS = np.int32([[PointLabel.POSITIVE, PointLabel.NEGATIVE], [PointLabel.POSITIVE] * 2])
CORNERS = np.float32([[[35, 10], [80, 65]], [[60, 25], [120, 70]]])
CORNER_LABELS = np.int32([[PointLabel.BOX_TOP_LEFT, PointLabel.BOX_BOTTOM_RIGHT]] * 2)
PROMPTS = {
    "points": (POINTS, POINT_LABELS),
    "box": (CORNERS, CORNER_LABELS),
    "both": (np.hstack([POINTS, CORNERS]), np.hstack([POINT_LABELS, CORNER_LABELS])),
}
MASKS = np.stack(
    [
        cv2.circle(np.zeros_like(IMAGE[0, ..., 0]), (x, 60), 25, 1, cv2.FILLED)
        for x in (45, 55, 70, 80)
    ]
)
FRAMES = np.where(MASKS[..., None] > 0, np.float32([230, 190, 60]), IMAGE[0] / 2)


@pytest.fixture(scope="module")
def expected(tmp_path_factory, torch_python):
    directory = tmp_path_factory.mktemp("oracle")
    input_path, output_path = directory / "input.npz", directory / "output.npz"
    prompts = {"points": POINTS, "labels": POINT_LABELS, "corners": CORNERS, "mask": MASKS[0]}
    np.savez(input_path, image=IMAGE, frames=FRAMES, **prompts)
    script = Path(__file__).with_name("sam2_oracle.py")
    subprocess.run([torch_python, script, input_path, output_path], check=True)
    return np.load(output_path)


@pytest.fixture(scope="module")
def model():
    return Sam2Video()


def assert_close(actual, expected, tolerance=2e-4):
    np.testing.assert_allclose(actual, expected, atol=tolerance * np.abs(expected).max())


def test_image_features_match_transformers(expected, model):
    for name, level in model.image_encoder(IMAGE)._asdict().items():
        assert_close(level, expected[name])


@pytest.mark.parametrize("name", PROMPTS)
def test_masks_and_predicted_ious_match_transformers(expected, model, name):
    pixel_indices, labels = PROMPTS[name]
    prediction = model(IMAGE, (pixel_indices + 0.5) / IMAGE_SIZE, labels)
    assert_close(prediction.logits, expected[f"{name}/logits"])
    assert_close(prediction.predicted_ious, expected[f"{name}/ious"])


def test_tracked_masks_match_transformers(expected, model):
    memories = [model.encode_prompt(model.image_encoder(FRAMES[:1]), MASKS[:1, ..., None])]
    for index, frame in enumerate(FRAMES[1:]):
        features = model.image_encoder(frame[None])
        memory = FrameMemory(*map(ops.concatenate, zip(*memories, strict=True)))
        tracked = model.track_object(features, memory, np.int32([0, *range(index, 0, -1)]))
        # transformers rounds its memories to bfloat16.
        assert_close(tracked.logits, expected["video/logits"][index], tolerance=2e-3)
        assert_close(tracked.object_logit, expected["video/object_logits"][index], tolerance=2e-3)
        logits = ops.image.resize(tracked.logits[None, ..., None], frame.shape[:2])
        encoded = model.memory_encoder(features.stride16, ops.sigmoid(logits))
        memories.append(FrameMemory(encoded, tracked.pointer[None]))
