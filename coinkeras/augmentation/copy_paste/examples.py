"""Conversion of detection samples to the fixed-shape arrays that each network trains on."""

from collections.abc import Sequence

import cv2
import numpy as np

from coinkeras.augmentation.compositing import composite_image
from coinkeras.augmentation.copy_paste.canvas import Instance
from coinkeras.augmentation.copy_paste.scenes import DetectionSample
from coinkeras.ops.target_views import BACKGROUND_GRAY

MAX_INSTANCES, REGION_COUNT = 16, 6
_STRIDE = 8  # Scene pixels per cell of the fast network's output.


def build_dense_example(sample: DetectionSample, view_size: int) -> dict[str, np.ndarray]:
    """Build the inputs and per-cell labels of the fast detector.

    Args:
        sample: A scene of S×S pixels, with V views of each of T targets.
        view_size: Edge length to which each view is resized, in pixels.

    Returns:
        These arrays, with G = S / 8 and Q = `view_size` / 4:

        - "scene": RGB uint8 [S, S, 3].
        - "views": Premultiplied RGBA uint8 [T, V, view_size, view_size, 4].
        - "outline": float32 [T, V, Q, Q], each view's object alpha in [0, 1], or -1 if unknown.
        - "mask": float32 [T, G, G], the fraction of the cell that the target covers.
        - "loss_weight": float32 [T, G, G], the cell's loss weight. It sums to 1 over an instance.
        - "valid": float32 [T, G, G], 0 on ignored instances and 1 elsewhere.
        - "boxes": float32 [T, G, G, 4], (x0, y0, x1, y1) of the cell's instance, in pixels.
    """
    grid_size = len(sample.scene) // _STRIDE
    shape = (len(sample.views), grid_size, grid_size)
    mask, loss_weights, valid = np.zeros(shape), np.zeros(shape), np.ones(shape)
    boxes = np.zeros((*shape, 4))
    for instance in sample.instances:
        coverage = _resize_to_square(instance.mask.astype(np.uint8) * 255, grid_size) / 255
        if instance.is_ignored:
            valid[instance.target][coverage > 0] = 0
            continue
        is_assigned = (coverage >= min(0.3, coverage.max())) & (coverage > mask[instance.target])
        x0, y0, x1, y1 = instance.box
        cell_y, cell_x = (np.indices(coverage.shape) + 0.5) * _STRIDE
        squared_distance = ((2 * cell_x - x0 - x1) / (x1 - x0 + _STRIDE)) ** 2
        squared_distance += ((2 * cell_y - y0 - y1) / (y1 - y0 + _STRIDE)) ** 2
        weights = (coverage * np.exp(-1.5 * squared_distance))[is_assigned]
        loss_weights[instance.target][is_assigned] = weights / max(weights.sum(), 1e-6)
        boxes[instance.target][is_assigned] = instance.box
        mask[instance.target] += coverage
    alpha_size = view_size // 4
    alphas = [
        [
            np.full((alpha_size,) * 2, -1)
            if view.object_alpha is None
            else _resize_to_square(view.object_alpha, alpha_size) / 255
            for view in views
        ]
        for views in sample.views
    ]
    resized_views = [
        [_resize_to_square(view.pixels, view_size) for view in views] for views in sample.views
    ]
    labels = {"mask": mask.clip(0, 1), "loss_weight": loss_weights, "valid": valid, "boxes": boxes}
    return {
        "scene": sample.scene,
        "views": np.array(resized_views),
        "outline": np.array(alphas, np.float32),
        **{name: values.astype(np.float32) for name, values in labels.items()},
    }


def build_pair_example(
    sample: DetectionSample, target_index: int, view_size: int
) -> dict[str, np.ndarray]:
    """Build the inputs of the published TDID network, for one scene and one target.

    Args:
        sample: A scene of S×S pixels, with V views of each target.
        target_index: Index of the target.
        view_size: Length to which the smaller dimension of each view is resized, in pixels. The
            larger one keeps the aspect ratio, up to 2 × `view_size`.

    Returns:
        These arrays:

        - "scene": RGB uint8 [S, S, 3].
        - "views": RGB uint8 [V, 2 × view_size, 2 × view_size, 3], composited over gray and
          zero-padded at the bottom and right.
        - "sizes": int32 [V, 2], the (height, width) of each view before padding.
    """
    views = sample.views[target_index]
    padded_views = np.zeros((len(views), 2 * view_size, 2 * view_size, 3), np.uint8)
    sizes = []
    for padded_view, view in zip(padded_views, views, strict=True):
        shape = np.array(view.pixels.shape[:2])
        height, width = np.minimum(shape * view_size // shape.min(), 2 * view_size)
        foreground = cv2.resize(view.pixels, (width, height), interpolation=cv2.INTER_AREA)
        background = np.full((height, width, 3), BACKGROUND_GRAY, np.uint8)
        padded_view[:height, :width] = composite_image(foreground, background)
        sizes.append((height, width))
    return {"scene": sample.scene, "views": padded_views, "sizes": np.array(sizes, np.int32)}


def build_box_labels(
    instances: Sequence[Instance], target_index: int, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Build the box labels of the published TDID network, for one target.

    Args:
        instances: The instances of all targets in the scene.
        target_index: Index of the target.
        rng: Random generator.

    Returns:
        float32 boxes as (x0, y0, x1, y1), in scene pixels:

        - "truths": [MAX_INSTANCES, 4], the target's ground-truth boxes; unused rows are zero.
        - "ignored": [MAX_INSTANCES, 4], its ignored boxes; unused rows are zero.
        - "regions": [REGION_COUNT, 4], jittered boxes of any target, to train the box head.
    """
    target_instances = [instance for instance in instances if instance.target == target_index]
    labels = {name: np.zeros((MAX_INSTANCES, 4), np.float32) for name in ("truths", "ignored")}
    for row, instance in enumerate(target_instances[:MAX_INSTANCES]):
        labels["ignored" if instance.is_ignored else "truths"][row] = instance.box
    candidate_boxes = [instance.box for instance in [*target_instances, *instances]]
    boxes = np.array(candidate_boxes or [(0, 0, 64, 64)])
    boxes = boxes[rng.integers(len(boxes), size=REGION_COUNT)]
    jitter = rng.normal(0, 0.1, boxes.shape) * np.tile(boxes[:, 2:] - boxes[:, :2], 2)
    return labels | {"regions": (boxes + jitter).astype(np.float32)}


def _resize_to_square(image: np.ndarray, size: int) -> np.ndarray:
    return cv2.resize(image, (size, size), interpolation=cv2.INTER_AREA)
