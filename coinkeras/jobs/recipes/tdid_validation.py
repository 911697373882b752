"""Detection metrics of a model in training, with the boxes of all targets ranked in one list.

Such pooled metrics are high only if scores are comparable between targets.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import ArrayLike

from coinkeras.augmentation.copy_paste.canvas import Instance
from coinkeras.augmentation.products.scenes import ProductScene
from coinkeras.data.labels import Label
from coinkeras.detection.detector import Detector
from coinkeras.detection.result import Detections
from coinkeras.evaluation.box_metrics import compute_box_metrics
from coinkeras.ops.boxes import ScoredBoxes, convert_to_xywh

_THRESHOLDS = (0.5, 0.4, 0.6, 0.3, 0.7, 0.2, 0.8, 0.9)  # A tie selects the earlier one.


def validate_detector(detector: Detector, scenes: Sequence[ProductScene]) -> dict[str, float]:
    """Evaluate a detector with its current weights, and fit its threshold.

    Args:
        detector: A detector whose threshold is 0. Its targets are replaced.
        scenes: Held-out scenes, all with the same number of targets.

    Returns:
        AP50 as "score", and the "threshold" with the highest F1 score.
    """
    detections = []
    for scene in scenes:
        for index, poses in enumerate(scene.poses):
            views = [cv2.cvtColor(pose.view, cv2.COLOR_mRGBA2RGBA) for pose in poses]
            detector.add_target(str(index), views)
        result = detector.detect(scene.image)
        corners = np.hstack([result.boxes[:, :2], result.boxes[:, :2] + result.boxes[:, 2:]])
        masks = [np.array(result.targets, str) == name for name in detector.targets]
        detections.append([ScoredBoxes(corners[mask], result.scores[mask]) for mask in masks])
    instances = [scene.instances for scene in scenes]
    metrics = {x: compute_pooled_metrics(instances, detections, x) for x in _THRESHOLDS}

    def compute_f1(threshold: float) -> float:
        precision, recall = (metrics[threshold].get(name, 0) for name in ("precision", "recall"))
        return 2 * precision * recall / (precision + recall or 1)

    return {"score": metrics[0.5].get("AP50", 0), "threshold": max(metrics, key=compute_f1)}


def compute_pooled_ap(
    instances: Sequence[Sequence[Instance]], detections: Sequence[Sequence[ScoredBoxes]]
) -> dict[str, float]:
    """Compute the pooled average precision at an IoU of 0.5.

    Args:
        instances: The ground truth of each scene.
        detections: For each scene and each target, corners [N, 4] and scores [N].

    Returns:
        AP50 as "score", and "AP50 SIZE" for each size bucket.
    """
    metrics = compute_pooled_metrics(instances, detections, threshold=0.5)
    by_size = {name: value for name, value in metrics.items() if name.startswith("AP50 ")}
    return {"score": metrics.get("AP50", 0.0)} | by_size


def compute_pooled_metrics(
    instances: Sequence[Sequence[Instance]],
    detections: Sequence[Sequence[ScoredBoxes]],
    threshold: float,
) -> dict[str, float]:
    """Evaluate each pair of a scene and a target as one image of a single category.

    Args:
        instances: The ground truth of each scene.
        detections: For each scene and each target, corners [N, 4] and scores [N].
        threshold: The score at which recall and precision are measured.

    Returns:
        The result of `compute_box_metrics`.
    """
    pair_labels, pair_detections = [], []
    for scene_instances, scene_detections in zip(instances, detections, strict=True):
        for target_index, (boxes, scores) in enumerate(scene_detections):
            pair_labels.append(
                [
                    Label("", _convert_corners(instance.box).tolist(), instance.is_ignored)
                    for instance in scene_instances
                    if instance.target == target_index
                ]
            )
            names = [""] * len(scores)
            pair_detections.append(Detections(_convert_corners(boxes), np.asarray(scores), names))
    return compute_box_metrics(pair_labels, pair_detections, threshold)


def _convert_corners(corners: ArrayLike) -> np.ndarray:
    return convert_to_xywh(np.asarray(corners, np.float32)).numpy()
