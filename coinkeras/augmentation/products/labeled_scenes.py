"""Conversion of a crop of a user's labeled scene, whose objects have unknown rotations."""

import cv2
import numpy as np

from coinkeras.augmentation.copy_paste.scenes import DetectionSample
from coinkeras.augmentation.products.scenes import VIEW_LENGTH_PX, Pose, ProductScene
from coinkeras.augmentation.products.specimens import rotate_view, warp_view
from coinkeras.data.sampling import sample_item

_THUMBNAIL_SIZE = (12, 12)


def convert_sample(sample: DetectionSample, rng: np.random.Generator) -> ProductScene:
    """Give each view the rotation in which it resembles an instance of its target most.

    Args:
        sample: A scene with views of its targets.
        rng: Random generator.

    Returns:
        The scene. All targets count as variants of each other.
    """
    poses: list[list[Pose]] = []
    for target, views in enumerate(sample.views):
        boxes = [x.box for x in sample.instances if x.target == target and not x.is_ignored]
        poses.append([])
        for view in views:
            pixels, rotation_index = warp_view(view.pixels, VIEW_LENGTH_PX, 0, 0, rng), 0
            if boxes:
                x0, y0, x1, y1 = map(int, sample_item(boxes, rng))
                crop = sample.scene[y0:y1, x0:x1]
                scores = [_compare_layouts(crop, rotate_view(pixels, i, rng)) for i in range(8)]
                rotation_index = int(np.argmax(scores))
            poses[-1].append(Pose(pixels, rotation_index))
    return ProductScene(sample.scene, poses, sample.instances, [0] * len(poses))


def _compare_layouts(crop: np.ndarray, view: np.ndarray) -> float:
    """Return the correlation of two thumbnails, less the difference of the log aspect ratios."""
    thumbnails = [
        cv2.resize(x[..., :3], _THUMBNAIL_SIZE, interpolation=cv2.INTER_AREA) for x in (crop, view)
    ]
    correlation = cv2.matchTemplate(thumbnails[0], thumbnails[1], cv2.TM_CCOEFF_NORMED).item()
    return correlation - abs(np.log(crop.shape[1] * len(view) / (len(crop) * view.shape[1]))) / 2
