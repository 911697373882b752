import numpy as np
import pytest
import tensorflow as tf

from coinkeras.models.tdid.alignment import AlignTemplates
from coinkeras.models.tdid.correlation_loss import assign_instances


def sample_unit_vectors(size, seed):
    return tf.math.l2_normalize(
        np.random.default_rng(seed).normal(size=(size, size, 64)), -1
    ).numpy()


def align(crop, template):
    cells = (np.float32(x).reshape(1, -1, 64) for x in (crop, template))
    return [x.numpy()[0] for x in AlignTemplates()(*cells, np.ones((1, 100, 1), np.float32))]


@pytest.mark.parametrize(("x", "y"), [(0, 0), (1, 0), (-1, 1)])
def test_alignment_recovers_a_translation(x, y):
    crop = sample_unit_vectors(12, 0)
    _, template_cells, features = align(crop, crop[1 + y : 11 + y, 1 + x : 11 + x])
    np.testing.assert_allclose(features[:6] / 4, [0, 0, 0, 0, x / 10, y / 10], atol=0.01)
    assert template_cells[:, 7:].max() < 0.01


def test_changed_cells_stand_out_even_if_their_content_occurs_elsewhere():
    crop = sample_unit_vectors(12, 0)
    template = crop[1:11, 1:11].copy()
    template[0, 0], template[9, 9] = template[9, 9].copy(), template[0, 0].copy()
    _, template_cells, _ = align(crop, template)
    assert template_cells[:, 0].min() > 1.99  # Every cell has an exact match somewhere.
    assert sorted(np.argsort(template_cells[:, 1])[:2]) == [0, 99]


def test_boxes_on_ignored_instances_are_invalid_and_padding_matches_nothing():
    true_boxes = np.float32([[[0, 0, 10, 10], [20, 0, 30, 10], [40, 0, 50, 10]]])
    boxes = np.float32([[[0, 0, 10, 8], [20, 0, 30, 10], [40, 0, 50, 10]]])
    matched, ious, is_valid = assign_instances(boxes, true_boxes, tf.constant([[1.0, -1.0, 0.0]]))
    np.testing.assert_allclose(ious[0], [0.8, 0, 0])
    assert is_valid.numpy().tolist() == [[True, False, True]]
    assert matched[0, 0].numpy().tolist() == [0, 0, 10, 10]
