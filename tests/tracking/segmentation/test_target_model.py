import numpy as np
import tensorflow as tf

from coinkeras.ops import ridge
from coinkeras.tracking.segmentation.prompt_samples import WeightedSamples
from coinkeras.tracking.segmentation.target_model import sum_normal_equations


def test_the_summed_equations_solve_the_weighted_least_squares_problem():
    rng = np.random.default_rng(0)
    samples = [
        WeightedSamples(rng.random((1, size, size, 4), np.float32), index % 2, weight)
        for index, (size, weight) in enumerate([(16, 0.1), (16, 0.2), (32, 0.7)])
    ]

    def encode_images(images):
        return {"fine": 20 * tf.nn.avg_pool(images - 0.5, 4, 4, "VALID")}

    rows, targets = [], []
    for (rgba,), side_index, weight in samples:
        pooled = rgba.reshape(len(rgba) // 4, 4, -1, 4, 4).mean((1, 3)).reshape(-1, 4)
        scale = np.sqrt(weight / len(pooled))
        rows.append(scale * 20 * (pooled[:, :3] - 0.5))
        targets.append(scale * pooled[:, 3:] * [1, side_index == 0, side_index == 1])
    expected = np.linalg.lstsq(np.vstack(rows), np.vstack(targets))[0]
    equations = sum(sum_normal_equations(encode_images, x, ["fine"])["fine"] for x in samples)
    np.testing.assert_allclose(ridge.solve_weights(equations), expected, atol=1e-3)
