"""Connected components and hole filling for one mask, with 4-connectivity."""

import tensorflow as tf


def label_components(mask: tf.Tensor) -> tf.Tensor:
    """Label the connected components of `mask`, by union-find on its horizontal runs.

    Runs that touch vertically are joined by an edge. Each iteration hooks every tree to its lowest
    neighbor and then compresses paths by pointer jumping, so the iteration count is logarithmic.

    Args:
        mask: Bool [H, W].

    Returns:
        int32 [H, W]: 0 for the background, and one positive label per component. The labels are
        not consecutive.
    """
    run_starts = mask & ~tf.pad(mask, [[0, 0], [1, 0]])[:, :-1]
    run_counts = tf.cumsum(tf.reshape(tf.cast(run_starts, tf.int32), [-1]))
    run_labels = tf.reshape(run_counts, tf.shape(mask)) * tf.cast(mask, tf.int32)
    edge_positions = tf.where(mask[:-1] & mask[1:] & (run_starts[:-1] | run_starts[1:]))
    upper_runs = tf.gather_nd(run_labels[:-1], edge_positions)
    lower_runs = tf.gather_nd(run_labels[1:], edge_positions)

    def has_unmerged_edge(roots: tf.Tensor) -> tf.Tensor:
        return tf.reduce_any(tf.gather(roots, upper_runs) != tf.gather(roots, lower_runs))

    def merge_trees(roots: tf.Tensor) -> list[tf.Tensor]:
        upper_roots, lower_roots = tf.gather(roots, upper_runs), tf.gather(roots, lower_runs)
        parents = tf.tensor_scatter_nd_min(
            roots,
            tf.maximum(upper_roots, lower_roots)[:, None],
            tf.minimum(upper_roots, lower_roots),
        )
        return tf.while_loop(
            lambda parents: tf.reduce_any(parents != tf.gather(parents, parents)),
            lambda parents: [tf.gather(parents, parents)],
            [parents],
        )

    [roots] = tf.while_loop(has_unmerged_edge, merge_trees, [tf.range(run_counts[-1] + 1)])
    return tf.gather(roots, run_labels)


def sum_per_component(labels: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
    """Sum `values` over the pixels of each label.

    Args:
        labels: int32 [H, W], from `label_components`.
        values: [H, W, ...].

    Returns:
        [max label + 1, ...], indexed by label. Row 0 is the sum over the background.
    """
    return tf.math.unsorted_segment_sum(values, labels, tf.reduce_max(labels) + 1)


def select_largest_component(mask: tf.Tensor) -> tf.Tensor:
    """Keep the largest component: the first step of the thesis's mask post-processing.

    Args:
        mask: Bool [H, W].

    Returns:
        Bool [H, W]; empty if `mask` is. On a tie, the first component in row-major order.
    """
    labels = label_components(mask)
    areas = sum_per_component(labels, tf.cast(mask, tf.int32))
    return mask & (labels == tf.argmax(areas, output_type=tf.int32))


def fill_holes(mask: tf.Tensor) -> tf.Tensor:
    """Fill the holes of `mask`: the second step of the thesis's mask post-processing.

    Args:
        mask: Bool [H, W].

    Returns:
        Bool [H, W]: `mask`, plus all background that is not connected to the image border.
    """
    labels = label_components(tf.pad(~mask, [[1, 1], [1, 1]], constant_values=True))
    return labels[1:-1, 1:-1] != labels[0, 0]
