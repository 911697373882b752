"""Detection metrics on labeled scenes. pycocotools does the matching and average precision."""

import io
from collections.abc import Sequence
from contextlib import redirect_stdout
from itertools import pairwise
from typing import Any

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from coinkeras.data.labels import Label
from coinkeras.detection.result import Detections

SIZE_BUCKETS = ("tiny", "extra small", "small", "medium", "large")
AREA_BOUNDS = (0, 416, 1250, 3750, 7500, 1e10)
"""The bounds of TDID's size buckets, in square pixels."""


def compute_box_metrics(
    labels: Sequence[Sequence[Label]],
    detections: Sequence[Detections],
    threshold: float,
    area_scale: float = 1,
) -> dict[str, float]:
    """Score detections against the ground truth.

    Args:
        labels: The ground truth of each scene.
        detections: The detections in each scene.
        threshold: The minimum score for the metrics other than average precision.
        area_scale: The factor on a box's area before it is assigned to a size bucket.

    Returns:
        Metrics from 0 to 1 by name, omitting those that are undefined. "AP", "AP50" and "AP50 SIZE"
        are means over the targets. "recall" and "precision" are at an IoU of 0.5. "false alarms" is
        the fraction of (scene, absent target) pairs with a detection, and "false alarms, empty
        scenes" the fraction of scenes without any target that have one.
    """
    target_names = {label.target for scene in labels for label in scene}
    target_names |= {name for scene in detections for name in scene.targets}
    evaluator = _run_coco_evaluation(
        labels,
        detections,
        {name: category_id for category_id, name in enumerate(sorted(target_names))},
        area_scale,
    )
    precision = evaluator.eval["precision"][..., -1]  # [IoU, recall, target, size]
    curves = {"AP": precision[..., 0], "AP50": precision[0, ..., 0]}
    curves |= {
        f"AP50 {size}": precision[0, ..., index] for index, size in enumerate(SIZE_BUCKETS, 1)
    }
    metrics = {
        name: curve[curve >= 0].mean() for name, curve in curves.items() if (curve >= 0).any()
    }

    evaluations = [
        evaluation
        for evaluation in evaluator.evalImgs
        if evaluation and evaluation["aRng"] == evaluator.params.areaRng[0]
    ]
    ground_truth_count = sum(
        np.count_nonzero(evaluation["gtIgnore"] == 0) for evaluation in evaluations
    )
    is_true_positive = [
        match > 0
        for evaluation in evaluations
        for score, match, is_ignored in zip(
            evaluation["dtScores"],
            evaluation["dtMatches"][0],
            evaluation["dtIgnore"][0],
            strict=True,
        )
        if score >= threshold and not is_ignored
    ]
    present_targets = [{label.target for label in scene} for scene in labels]
    false_target_counts = [
        len({*scene.filter_by_score(threshold).targets} - targets)
        for scene, targets in zip(detections, present_targets, strict=True)
    ]
    empty_scene_has_detection = [
        count > 0
        for count, targets in zip(false_target_counts, present_targets, strict=True)
        if not targets
    ]
    fractions = {
        "recall": (sum(is_true_positive), ground_truth_count),
        "precision": (sum(is_true_positive), len(is_true_positive)),
        "false alarms": (
            sum(false_target_counts),
            sum(len(target_names - targets) for targets in present_targets),
        ),
        "false alarms, empty scenes": (
            sum(empty_scene_has_detection),
            len(empty_scene_has_detection),
        ),
    }
    metrics |= {
        name: numerator / denominator
        for name, (numerator, denominator) in fractions.items()
        if denominator
    }
    return {name: float(value) for name, value in metrics.items()}


def _run_coco_evaluation(
    labels: Sequence[Sequence[Label]],
    detections: Sequence[Detections],
    category_ids: dict[str, int],
    area_scale: float,
) -> COCOeval:
    def create_annotation(
        scene_index: int, target: str, box: Any, **extra_fields: float
    ) -> dict[str, Any]:
        x, y, w, h = map(float, box)
        ids = {"image_id": scene_index, "category_id": category_ids[target]}
        return ids | {"bbox": [x, y, w, h], "area": w * h * area_scale} | extra_fields

    def create_coco(annotations: list[dict[str, Any]]) -> COCO:
        coco = COCO()
        coco.dataset = {
            "images": [{"id": index} for index in range(len(labels))],
            "categories": [{"id": category_id} for category_id in category_ids.values()],
            "annotations": [item | {"id": index} for index, item in enumerate(annotations, 1)],
        }
        coco.createIndex()
        return coco

    ground_truth = [
        create_annotation(index, label.target, label.box, iscrowd=label.is_ignored)
        for index, scene in enumerate(labels)
        for label in scene
    ]
    predictions = [
        create_annotation(index, target, box, score=float(score))
        for index, scene in enumerate(detections)
        for target, box, score in zip(scene.targets, scene.boxes, scene.scores, strict=True)
    ]
    with redirect_stdout(io.StringIO()):
        evaluator = COCOeval(create_coco(ground_truth), create_coco(predictions), "bbox")
        evaluator.params.areaRng = [
            [AREA_BOUNDS[0], AREA_BOUNDS[-1]],
            *map(list, pairwise(AREA_BOUNDS)),
        ]
        evaluator.evaluate()
        evaluator.accumulate()
    return evaluator
