"""Drawing of detections on their scene."""

from collections.abc import Sequence

import cv2
import numpy as np

from coinkeras.data.images import limit_image_size
from coinkeras.detection.result import Detections
from coinkeras.visualization.text import draw_label, get_index_color

MAX_IMAGE_SIZE = 1600


def draw_detections(
    scene: np.ndarray, detections: Detections, targets: Sequence[str]
) -> np.ndarray:
    """Draw a labeled box for each detection, with one color per target.

    Args:
        scene: RGB uint8 [H, W, 3]. It is not modified.
        detections: The detections, with boxes in scene pixels.
        targets: All target names. A name's index determines its color.

    Returns:
        RGB uint8, at most `MAX_IMAGE_SIZE` pixels in width and height.
    """
    image = limit_image_size(scene, MAX_IMAGE_SIZE).copy()
    scale, line_width = image.shape[1] / scene.shape[1], max(2, max(image.shape) // 400)
    boxes = np.rint(detections.boxes * scale).astype(int).tolist()
    rows = zip(detections.targets, boxes, detections.scores, strict=True)
    for target, box, score in reversed(list(rows)):
        color = get_index_color(targets.index(target))
        cv2.rectangle(image, box, color, line_width)
        draw_label(image, f"{target} {score:.2f}", box[:2], color, 6 * line_width)
    return image
