"""PyTorch's bicubic interpolation, whose kernel (a = -0.75) differs from that of Keras."""

from keras import ops

from coinkeras.models.backbones.layers import Tensor


def resize_position_embedding(grid: Tensor, height: int | Tensor, width: int | Tensor) -> Tensor:
    """Resize a square grid of position embeddings as `torch.nn.functional.interpolate` does.

    Args:
        grid: [S, S, C], with a static shape.
        height: The output's row count.
        width: The output's column count.

    Returns:
        [height, width, C].
    """
    grid_size, _, channel_count = grid.shape
    row_weights = ops.cast(_compute_bicubic_weights(grid_size, height), grid.dtype)
    column_weights = ops.cast(_compute_bicubic_weights(grid_size, width), grid.dtype)
    rows = ops.matmul(row_weights, ops.reshape(grid, (grid_size, -1)))
    return ops.matmul(column_weights, ops.reshape(rows, (-1, grid_size, channel_count)))


def _compute_bicubic_weights(input_size: int, output_size: int | Tensor) -> Tensor:
    """Return the float32 [output_size, input_size] interpolation matrix of one axis."""
    scale = input_size / ops.cast(output_size, "float32")
    centers = (ops.cast(ops.arange(output_size), "float32")[:, None] + 0.5) * scale - 0.5
    taps = ops.floor(centers) + ops.arange(-1.0, 3.0)
    distance = ops.abs(taps - centers)
    weights = ops.where(
        distance <= 1,
        (1.25 * distance - 2.25) * distance * distance + 1,
        ((3.75 - 0.75 * distance) * distance - 6) * distance + 3,
    )
    indices = ops.clip(ops.cast(taps, "int32"), 0, input_size - 1)
    return ops.sum(ops.one_hot(indices, input_size, dtype="float32") * weights[..., None], 1)
