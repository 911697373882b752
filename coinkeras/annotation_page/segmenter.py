"""Keeps SAM 2.1 loaded between clicks, and caches its masks for the page and the track job."""

import zlib
from collections import OrderedDict
from threading import Lock
from types import ModuleType

import numpy as np

from coinkeras.annotation_page.error_messages import describe_exception
from coinkeras.data.annotation import Annotation

MAX_CACHED_MASKS = 1024  # Each takes a few KB.


class CachingSegmenter:
    """Converts boxes and points to masks. Thread-safe.

    Attributes:
        is_loading: Whether `load_model` has yet to return.
        error: Why the model did not load, until a later prompt succeeds.
    """

    def __init__(self) -> None:
        self.is_loading = True
        self.error: str | None = None
        self._masks: OrderedDict[tuple, bytes] = OrderedDict()
        self._lock = Lock()

    def load_model(self) -> None:
        """Import TensorFlow, load the model and run it once. It takes seconds."""
        try:
            self.segment_annotation(Annotation(np.zeros((8, 8, 3), np.uint8), box=(2, 2, 4, 4)))
        except Exception as error:
            self.error = describe_exception(error)
        self.is_loading = False

    def precompute_features(self, image: np.ndarray) -> None:
        """Prepare for a click, unless the model is busy or has failed to load.

        Args:
            image: RGB uint8 [H, W, 3].
        """
        if self.error is None and not self._lock.locked():
            with self._lock:
                _import_prompt_segmenter().precompute_features(image)

    def segment_annotation(self, annotation: Annotation) -> np.ndarray:
        """Compute the mask that `coinkeras track` computes.

        Args:
            annotation: With a box or points.

        Returns:
            bool [H, W].
        """
        image = annotation.image
        prompt = annotation.box, annotation.points, annotation.negative_points
        key = zlib.crc32(image.tobytes()), image.shape, *prompt
        if (content := self._masks.get(key)) is None:
            with self._lock:
                mask = _import_prompt_segmenter().segment_prompt(image, *prompt)
                content = self._masks[key] = zlib.compress(mask.tobytes(), 1)
                if len(self._masks) > MAX_CACHED_MASKS:
                    self._masks.popitem(last=False)
                self.error = None
        return np.frombuffer(zlib.decompress(content), bool).reshape(image.shape[:2])


def _import_prompt_segmenter() -> ModuleType:
    from coinkeras.tracking.segmentation import prompt_segmenter

    return prompt_segmenter
