"""Reads a hub model's published weights and converts them to Keras's layout."""

import numpy as np
from safetensors import SafetensorError, safe_open

from coinkeras.common.storage.hub import fetch_weights_file
from coinkeras.errors import InputError

BATCH_NORM_EPSILON = 1e-5

type InitialWeights = list[np.ndarray] | None
"""A layer's initial weights in order of creation, or None for random initialization."""


class PretrainedWeightReader:
    """Reads tensors on demand, so that unused ones, such as a classifier's, are never loaded.

    Args:
        name: A key of `HUB_MODELS`. With None the reader is falsy and `read_conv` returns None.
    """

    def __init__(self, name: str | None) -> None:
        self.path = fetch_weights_file(name) if name else None

    def __bool__(self) -> bool:
        return self.path is not None

    def read_tensors(self, *keys: str) -> list[np.ndarray]:
        """Read tensors in PyTorch's layout.

        Args:
            *keys: The tensors' keys in the checkpoint.

        Returns:
            One array for each key.

        Raises:
            InputError: If the file is corrupt or lacks a key.
        """
        try:
            with safe_open(str(self.path), "np") as file:
                return [file.get_tensor(key) for key in keys]
        except SafetensorError as error:
            raise InputError(
                f"{self.path} is damaged or contains a different model ({error}). "
                "Delete it and download it again."
            ) from error

    def read_conv(
        self, key: str, batch_norm_key: str | None = None, gain: float = 1.0
    ) -> InitialWeights:
        """Read a convolution's weights in Keras's layout.

        Args:
            key: The convolution module's key.
            batch_norm_key: The key of a following batch normalization, which is folded in.
            gain: A factor for the kernel only.

        Returns:
            The [height, width, input channels, output channels] kernel and the bias, or None if
            the reader has no checkpoint.
        """
        if not self:
            return None
        if batch_norm_key is None:
            kernel, bias = self.read_tensors(f"{key}.weight", f"{key}.bias")
            return [kernel.transpose(2, 3, 1, 0) * gain, bias]
        suffixes = ("weight", "bias", "running_mean", "running_var")
        kernel, gamma, beta, mean, variance = self.read_tensors(
            f"{key}.weight", *(f"{batch_norm_key}.{suffix}" for suffix in suffixes)
        )
        scale = gamma / np.sqrt(variance + BATCH_NORM_EPSILON)
        return [kernel.transpose(2, 3, 1, 0) * (scale * gain), beta - mean * scale]
