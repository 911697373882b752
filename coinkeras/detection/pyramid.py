"""The image pyramid, in which each object has a size that the networks detect."""

from collections.abc import Callable

import tensorflow as tf

from coinkeras.common.config.detector import DetectorConfig
from coinkeras.ops import boxes as box_ops
from coinkeras.ops.boxes import ScoredBoxes
from coinkeras.ops.target_views import resize_image

# Sizes are square roots of areas. The networks detect objects of about 20 to 160 pixels, so a scene
# is halved until it is that small itself. Each level keeps the boxes in its range of sizes.
_COARSEST_LEVEL_SIZE_PX = 150.0
_MIN_OBJECT_SIZE_PX, _MAX_OBJECT_SIZE_PX = 32.0, 160.0
_SIZE_DIVISOR = 32


class ImagePyramid:
    """The levels of one scene. Their edge lengths are multiples of 32.

    Args:
        scene: uint8 [H, W, 3] RGB.
        config: Its `zoom`, `max_side` and `scales` apply.

    Attributes:
        octaves: [L], how many times each level is halved, from 0.
    """

    def __init__(self, scene: tf.Tensor, config: DetectorConfig) -> None:
        self._scene_size = tf.cast(tf.shape(scene)[:2], tf.float32)
        scale = tf.minimum(config.zoom, config.max_side / tf.reduce_max(self._scene_size))
        self._finest_size = self._scene_size * scale
        size_ratio = tf.sqrt(tf.reduce_prod(self._finest_size)) / _COARSEST_LEVEL_SIZE_PX
        last_octave = tf.maximum(tf.math.ceil(tf.math.log(size_ratio) / tf.math.log(2.0)), 0.0)
        self.octaves = tf.range(last_octave * config.scales + 1) / config.scales
        self._finest_image = resize_image(scene, self._compute_level_size(0.0))

    def resize_scene(self, octave: tf.Tensor) -> tf.Tensor:
        """Compute one level.

        Args:
            octave: An element of `octaves`.

        Returns:
            float32 [h, w, 3].
        """
        image, size = self._finest_image, self._compute_level_size(octave)
        return tf.cond(octave > 0, lambda: resize_image(image, size), lambda: image)

    def is_in_range(
        self, sizes: tf.Tensor, octave: tf.Tensor, minimum: float, maximum: float
    ) -> tf.Tensor:
        """Test whether a level is responsible for objects of the given sizes.

        Args:
            sizes: Object sizes, in the level's pixels.
            octave: The level.
            minimum: The exclusive lower limit, which the finest level does not apply.
            maximum: The exclusive upper limit, which the coarsest level does not apply.

        Returns:
            bool, with the shape of `sizes`.
        """
        is_coarsest = octave >= self.octaves[-1]
        return ((sizes > minimum) | (octave <= 0)) & ((sizes < maximum) | is_coarsest)

    def convert_boxes(self, boxes: tf.Tensor, octave: tf.Tensor) -> tf.Tensor:
        """Convert boxes from a level's pixels to the scene's, and clip them.

        Args:
            boxes: Corners [..., 4].
            octave: The level.

        Returns:
            Corners [..., 4].
        """
        scale = self._scene_size / tf.cast(self._compute_level_size(octave), tf.float32)
        return box_ops.clip_boxes(boxes * tf.tile(scale[::-1], [2]), self._scene_size)

    def _compute_level_size(self, octave: tf.Tensor | float) -> tf.Tensor:
        multiples = tf.maximum(tf.round(self._finest_size / 2**octave / _SIZE_DIVISOR), 1.0)
        return tf.cast(multiples, tf.int32) * _SIZE_DIVISOR


def search_pyramid(
    scene: tf.Tensor, config: DetectorConfig, search_level: Callable[[tf.Tensor], ScoredBoxes]
) -> ScoredBoxes:
    """Search every level of a scene for T targets.

    Args:
        scene: uint8 [H, W, 3] RGB.
        config: The detector's options.
        search_level: Maps a level's image to corners [T, K, 4] in its pixels, and scores [T, K].

    Returns:
        Corners [T, L K, 4] in scene pixels, and scores [T, L K].
    """
    pyramid = ImagePyramid(scene, config)

    def search_octave(octave: tf.Tensor) -> ScoredBoxes:
        boxes, scores = search_level(pyramid.resize_scene(octave))
        sizes = tf.sqrt(box_ops.compute_area(boxes))
        is_in_range = pyramid.is_in_range(sizes, octave, _MIN_OBJECT_SIZE_PX, _MAX_OBJECT_SIZE_PX)
        return ScoredBoxes(pyramid.convert_boxes(boxes, octave), tf.where(is_in_range, scores, 0.0))

    boxes, scores = tf.map_fn(
        search_octave, pyramid.octaves, fn_output_signature=ScoredBoxes(tf.float32, tf.float32)
    )
    target_count = tf.shape(scores)[1]
    return ScoredBoxes(
        tf.reshape(tf.transpose(boxes, (1, 0, 2, 3)), (target_count, -1, 4)),
        tf.reshape(tf.transpose(scores, (1, 0, 2)), (target_count, -1)),
    )
