"""Ownership alone, for the worst segmenter: every object claims every coin's pixels."""

import numpy as np
import pytest

from coinkeras.augmentation.rendering.crossing_clip import draw_crossing_clip
from coinkeras.tracking.occlusion.layers import predict_layer, resample_region, update_layer
from coinkeras.tracking.occlusion.ownership import Claim, compute_occupancy, find_foreign_pixels
from tests.planar_scenes import compute_iou

COIN_COUNT = 4


@pytest.mark.parametrize("seed", range(3))
def test_motion_and_depth_order_divide_the_pixels_of_overlapping_coins(seed):
    layers, scores, areas = [None] * COIN_COUNT, [], []
    for frame, labels in draw_crossing_clip(seed, COIN_COUNT, 25):
        masks = [labels == index + 1 for index in range(COIN_COUNT)]
        predicted = [layer and predict_layer(layer, frame) for layer in layers]
        if all(predicted):
            frame_region = np.array([0, 0, *labels.shape[::-1]])
            claims = [
                Claim(x.region, resample_region(labels > 0, frame_region, x.region), False, x)
                for x in predicted
            ]
            foreign_masks = find_foreign_pixels(claims, frame)
            for claim, is_foreign, mask in zip(claims, foreign_masks, masks, strict=True):
                truth = resample_region(mask, frame_region, claim.region)
                if truth.sum() > claim.layer.silhouette.sum() / 2:
                    scores.append(compute_iou(claim.mask & ~is_foreign, truth))
        layers = [
            update_layer(layer, frame, mask, labels > 0)
            for layer, mask in zip(predicted, masks, strict=True)
        ]
        areas.append((labels > 0).sum())
    assert min(areas) < 0.9 * areas[0], "The coins do not overlap."
    assert np.mean(scores) > 0.9


def test_occupancy_covers_the_other_objects_and_the_excluded_pixels():
    frame, masks = np.zeros((64, 96, 3), np.uint8), np.zeros((3, 64, 96), bool)
    for index, mask in enumerate(masks):
        mask[16:32, 32 * index : 32 * index + 16] = True
    layers = [update_layer(None, frame, mask, mask) for mask in masks[:2]]
    first, second = compute_occupancy(layers, [None, masks[2]], frame)
    np.testing.assert_array_equal(first, masks[1, 4::8, 4::8])
    np.testing.assert_array_equal(second, (masks[0] | masks[2])[4::8, 4::8])
