"""Data-dependent initialization of TDID's heads."""

import numpy as np

from coinkeras.models.tdid.thesis_heads import TdidHeadParts
from coinkeras.models.tdid.thesis_layers import FEATURE_STD

_RPN_CORRELATION_GAIN, _ROI_CORRELATION_GAIN = 300.0, 100.0
_TARGET_PRIOR_LOGIT = -5.0  # Few anchors are positive.


def is_untrained(heads: TdidHeadParts) -> bool:
    """Test whether the heads have had no training step.

    Args:
        heads: The heads of a model.

    Returns:
        Whether the RPN's last kernel is still zero.
    """
    return not heads.rpn_output_conv.kernel.numpy().any()


def initialize_heads(
    heads: TdidHeadParts, scene_features: np.ndarray, pooled_views: np.ndarray
) -> None:
    """Standardize the backbone's features, and initialize the heads near a sum of correlations.

    A target's maxima far exceed a scene's values, so without standardization DIFF is almost
    independent of the scene. A short run also cannot learn that all channels have equal weight.

    Args:
        heads: The heads to modify.
        scene_features: [..., C] samples of scene features.
        pooled_views: [..., 4C] samples of pooled views.
    """
    channel_count = scene_features.shape[-1]
    for normalizers, samples, repeat_count in (
        (heads.scene_normalizers, scene_features.reshape(-1, channel_count), 1),
        (heads.view_normalizers, pooled_views.reshape(-1, 4, channel_count).max(1), 4),
    ):
        variance = (samples.var(0) + 0.1 * samples.var(0).mean()) / FEATURE_STD**2
        for normalizer in normalizers:
            normalizer.set_weights([np.tile(x, repeat_count) for x in (samples.mean(0), variance)])
    output_bias = heads.rpn_output_conv.bias
    output_bias.assign(np.resize([0, _TARGET_PRIOR_LOGIT, 0, 0, 0, 0], output_bias.shape))
    rng = np.random.default_rng(0)
    for conv, gain in (
        (heads.embedding_convs.get("cc"), _RPN_CORRELATION_GAIN),
        (heads.roi_correlation_conv, _ROI_CORRELATION_GAIN),
    ):
        if conv is not None:
            kernel, bias = conv.get_weights()
            # One value for all input channels, divided by the fan-in.
            shared = rng.normal(0.3, 1, (*kernel.shape[:2], 1, len(bias))) / kernel[..., 0].size
            conv.set_weights([gain * shared + 0.3 * kernel, bias])
