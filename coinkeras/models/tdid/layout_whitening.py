"""The whitening of the layout's features, which `tools/fit_layout_whitening.py` fits."""

from pathlib import Path

import tensorflow as tf

from coinkeras.common.storage.tensor_file import compute_checksum, read_tensors
from coinkeras.models.tdid.layout import FeatureMaps, stack_features

WHITENING_PATH = Path(__file__).parents[1] / "layout_whitening.safetensors"


class LayoutWhitening:
    """The shipped projection on the leading principal components of natural images.

    Attributes:
        checksum: The SHA-256 hex digest of its kernel and bias.
    """

    def __init__(self) -> None:
        tensors, _ = read_tensors(WHITENING_PATH)
        self._kernel, self._bias = tensors["kernel"], tensors["bias"]
        self.checksum = compute_checksum(tensors)

    def whiten_features(self, embeddings: FeatureMaps) -> tf.Tensor:
        """Compute the features that are correlated.

        Args:
            embeddings: The result of `FastTdidParts.embed_images`.

        Returns:
            [N, H/16, W/16, 64] unit vectors.
        """
        features = tf.nn.conv2d(stack_features(embeddings), self._kernel[None, None], 1, "VALID")
        return tf.math.l2_normalize(features + self._bias, -1)
