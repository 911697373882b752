"""Fit the coefficients of `coinkeras.tracking.localization.confidence` on generated clips.

    python tools/generate_validation_clips.py DATA/train CLIPS
    python tools/fit_confidence.py CLIPS

It prints the reliability of the current coefficients on those clips, then new coefficients.
"""

import argparse
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from coinkeras import Tracker
from coinkeras.data.datasets.clip import Clip
from coinkeras.data.datasets.clips import read_clips
from coinkeras.data.video import Video
from coinkeras.models.segmenter.step import MIN_IOU
from coinkeras.ops.graph_tracing import trace_function
from coinkeras.tracking.localization.confidence import COEFFICIENTS, compute_confidence_features
from coinkeras.tracking.segmentation.crop_segmenter import CropSegmenter

L2_PENALTY = 2.0
CONFIDENCE_BINS = (0, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 1.001)


def trace_recording_step(tracker: Tracker) -> Any:
    """Return the tracker's step as (confidence features, mask, confidence, next state)."""
    import tensorflow as tf  # After coinkeras, which sets TensorFlow's environment.

    finalize_mask, recorded = CropSegmenter.finalize_mask, []

    def record_proposal(self: Any, image: Any, proposal: Any, evidence: Any, *rest: Any) -> Any:
        recorded.append(compute_confidence_features(proposal, evidence))
        return finalize_mask(self, image, proposal, evidence, *rest)

    def run_step(image: Any, template: Any, state: Any) -> Any:
        output, next_state = tracker.graph.step(image, template, state)
        return *recorded, output.mask > 0, output.confidence, next_state

    specs = tf.nest.map_structure(tf.TensorSpec.from_tensor, (tracker.template, tracker.state))
    keyframes = tf.nest.map_structure(
        lambda spec: tf.TensorSpec([None, *spec.shape[1:]], spec.dtype), specs[0].keyframes
    )
    image_spec = tf.TensorSpec([None, None, 3], tf.uint8)
    with patch.object(CropSegmenter, "finalize_mask", record_proposal):
        return trace_function(
            run_step, image_spec, specs[0]._replace(keyframes=keyframes), specs[1]
        )


def collect_rows(clips: list[Clip], preset: str) -> Iterator[list[float]]:
    """Yield [is on the object, confidence, *features] for each frame with a reported mask.

    Every second clip is prompted on its obverse only.
    """
    run_step = None
    for clip_index, clip in enumerate(clips):
        images = [frame.image for frame in Video(clip.video).frames()]
        indices = dict(islice(clip.prompt_frames.items(), 2 - clip_index % 2))
        prompts: Any = {side: (images[i], clip.read_mask(i)) for side, i in indices.items()}
        tracker = Tracker.from_preset(preset, **prompts)
        run_step, state = run_step or trace_recording_step(tracker), tracker.state
        for index in range(min(indices.values()), len(images)):
            features, mask, confidence, state = run_step(images[index], tracker.template, state)
            mask, true_mask = mask.numpy(), clip.read_mask(index)
            if mask.any() and index not in indices.values():
                iou = (mask & true_mask).sum() / (mask | true_mask).sum()
                yield [float(iou > MIN_IOU), float(confidence), *features.numpy()]


def fit_logistic_regression(features: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the L2-penalized coefficients [K] for `features` [N, K] and 0/1 `labels` [N]."""
    coefficients, penalty = np.zeros(features.shape[1]), L2_PENALTY * np.eye(features.shape[1])
    for _ in range(30):  # Newton's method.
        probabilities = 1 / (1 + np.exp(-features @ coefficients))
        hessian = features.T * probabilities * (1 - probabilities) @ features + penalty
        gradient = features.T @ (probabilities - labels) + penalty @ coefficients
        coefficients -= np.linalg.solve(hessian, gradient)
    return coefficients


def print_reliability(confidences: np.ndarray, labels: np.ndarray) -> None:
    """Print the mean confidence and the fraction of masks on the object, for each bin."""
    bins = np.digitize(confidences, CONFIDENCE_BINS)
    print("frames confidence on_object")
    for selected in (bins == index for index in np.unique(bins)):
        confidence, accuracy = confidences[selected].mean(), labels[selected].mean()
        print(f"{selected.sum():6} {confidence:10.3f} {accuracy:9.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("clips", type=Path, help="a directory of clips in the flips layout")
    parser.add_argument("--preset", default="fast")
    parser.add_argument("--start", type=int, default=100, help="the index of the first clip")
    parser.add_argument("--count", type=int, default=50, help="the number of clips")
    args = parser.parse_args()
    selected_clips = list(read_clips("flips", args.clips, "").values())[args.start :][: args.count]
    rows = np.array(list(collect_rows(selected_clips, args.preset)))
    print_reliability(rows[:, 1], rows[:, 0])
    fitted = fit_logistic_regression(rows[:, 2:], rows[:, 0])
    for name, coefficient in zip(COEFFICIENTS, fitted, strict=True):
        print(f"{name:24}{coefficient:6.2f}")
