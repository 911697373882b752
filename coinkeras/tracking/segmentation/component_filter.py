"""Tells the parts of an occluded object from unrelated connected components."""

import tensorflow as tf

from coinkeras.ops.components import label_components, sum_per_component
from coinkeras.ops.filters import apply_box_filter
from coinkeras.tracking.core.constants import SUPPRESSED_LOGIT

_MAX_GAP = 0.2  # Between two parts, as a fraction of the crop's edge length.


def suppress_unrelated_components(
    logits: tf.Tensor, prior: tf.Tensor, scores: tf.Tensor
) -> tf.Tensor:
    """Keep the most probable component, and nearby ones that resemble it or continue the mask.

    Args:
        logits: [L, L], of the object.
        prior: [1, S, S, 1], the previous mask in this crop.
        scores: [1, T, T, 1], of the prompts' target model.

    Returns:
        [L, L], with `SUPPRESSED_LOGIT` on the other components.
    """
    labels = label_components(logits > 0)
    prior, scores = (tf.image.resize(x, logits.shape)[0, ..., 0] for x in (prior, scores))
    area = sum_per_component(labels, tf.ones_like(logits)) + 1
    mean_prior, mean_score, mean_logit = (
        sum_per_component(labels, values) / area for values in (prior, scores, tf.nn.relu(logits))
    )
    main_label = tf.argmax(area * mean_logit * (mean_prior + 0.03), output_type=tf.int32)
    is_main = labels == main_label
    neighborhood = apply_box_filter(
        tf.cast(is_main, tf.float32), 2 * int(_MAX_GAP * logits.shape[0]) + 1
    )
    similarity = mean_score / tf.maximum(mean_score[main_label], 0.1)
    is_similar = (similarity > 0.8) | ((mean_prior > 0.3) & (similarity > 0.4))
    is_kept = (sum_per_component(labels, neighborhood) > 0) & is_similar
    return tf.where(tf.gather(is_kept, labels) | (labels == 0) | is_main, logits, SUPPRESSED_LOGIT)
