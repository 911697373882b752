"""Detection samples cropped from real scenes in which the targets are annotated."""

from collections.abc import Callable, Mapping, Sequence

import cv2
import numpy as np

from coinkeras.augmentation.compositing import compute_mask_box, crop_square
from coinkeras.augmentation.copy_paste.camera import apply_camera_effects, sample_crop_square
from coinkeras.augmentation.copy_paste.canvas import MIN_VISIBLE_FRACTION, Instance
from coinkeras.augmentation.copy_paste.difficulty import sample_object_size
from coinkeras.augmentation.copy_paste.scenes import DetectionSample
from coinkeras.augmentation.copy_paste.target_views import TargetView
from coinkeras.data.images import read_image
from coinkeras.data.labels import Label, LabeledScene
from coinkeras.data.sampling import sample_item

_PRESENCE_PROBABILITY = 0.6  # Of selecting a target from those in the crop, instead of from all.


def sample_scene_crop(
    scenes: Sequence[LabeledScene],
    view_loaders: Mapping[str, Sequence[Callable[[], np.ndarray]]],
    size: int,
    target_count: int,
    view_count: int,
    rng: np.random.Generator,
) -> DetectionSample:
    """Sample a square crop around an annotated object, and targets that may or may not be in it.

    Args:
        scenes: The annotated scenes. The target of every label must be in `view_loaders`.
        view_loaders: By target name, functions that return a straight-alpha RGBA uint8 view.
        size: Edge length of the crop, in pixels.
        target_count: Number of targets, sampled with replacement.
        view_count: Number of views per target, sampled with replacement.
        rng: Random generator.

    Returns:
        The sample. Each instance mask is the ellipse inscribed in the annotated box.
    """
    scene = sample_item(scenes, rng)
    image = read_image(scene.path)
    box = sample_item(scene.labels, rng).box if scene.labels else (0, 0, *image.shape[1::-1])
    center, region_size = sample_crop_square(
        box, size, sample_object_size(size, rng), (size / 2, max(image.shape)), rng
    )
    crop = crop_square(image, center.tolist(), region_size, size, cv2.BORDER_CONSTANT)
    origin, scale = center - region_size / 2, size / region_size
    visible_labels = [
        (label, mask)
        for label in scene.labels
        if (mask := _draw_inscribed_ellipse(label, origin, scale, size)).any()
    ]
    visible_names = [label.target for label, _ in visible_labels]
    target_names = []
    for _ in range(target_count):
        use_visible = visible_names and rng.random() < _PRESENCE_PROBABILITY
        target_names.append(sample_item(visible_names if use_visible else list(view_loaders), rng))
    instances = []
    for label, mask in visible_labels:
        x, y, width, height = compute_mask_box(mask)
        min_area = MIN_VISIBLE_FRACTION * label.box[2] * label.box[3] * scale**2
        is_ignored = label.is_ignored or width * height < min_area
        instances += [
            Instance(target_index, (x, y, x + width, y + height), mask, is_ignored)
            for target_index, name in enumerate(target_names)
            if name == label.target
        ]
    views = [
        [_build_target_view(sample_item(view_loaders[name], rng)()) for _ in range(view_count)]
        for name in target_names
    ]
    return DetectionSample(apply_camera_effects(crop, rng), views, instances)


def _draw_inscribed_ellipse(
    label: Label, origin: np.ndarray, scale: float, size: int
) -> np.ndarray:
    """Approximate the mask of `label` as bool [size, size], in a crop whose corner is `origin`."""
    top_left = (np.array(label.box[:2]) - origin) * scale
    box_size = np.maximum(np.array(label.box[2:]) * scale, 1)
    x_squared, y_squared = ((np.arange(size)[:, None] + 0.5 - top_left) / box_size * 2 - 1).T ** 2
    return x_squared + y_squared[:, None] <= 1


def _build_target_view(rgba: np.ndarray) -> TargetView:
    """Crop and premultiply `rgba`. Without transparent pixels, the object's alpha is unknown."""
    x, y, width, height = compute_mask_box(rgba[..., 3] > 127)
    foreground = cv2.cvtColor(rgba[y : y + height, x : x + width], cv2.COLOR_RGBA2mRGBA)
    return TargetView(foreground, None if foreground[..., 3].all() else foreground[..., 3])
