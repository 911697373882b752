"""Prepare hand cutouts for holding objects: a common orientation, a forearm and a thumb."""

from dataclasses import dataclass

import cv2
import numpy as np

from coinkeras.augmentation.compositing import premultiply_alpha

_ARM_LENGTH = 3  # In hand lengths.


@dataclass(frozen=True)
class Hand:
    """A hand whose fingers point left and whose arm extends to the right.

    Attributes:
        image: Premultiplied RGBA of the hand and its arm.
        length: From the fingertips to the wrist, in pixels of `image`.
        fingertip_row: The row of the leftmost fingertip.
        thumb: Premultiplied RGBA of a digit in the same skin color, which fades out to the right.
    """

    image: np.ndarray
    length: int
    fingertip_row: float
    thumb: np.ndarray


def build_hand(cutout: np.ndarray) -> Hand:
    """Orient a hand, and add its forearm and thumb.

    Args:
        cutout: Premultiplied RGBA uint8 [H, W, 4], with the wrist at any image edge.

    Returns:
        The hand.
    """
    rng = np.random.default_rng(int(cutout.sum()))
    hand = max((np.rot90(cutout, count) for count in range(4)), key=_score_wrist_on_right)
    length = max(2, int(hand.shape[1] * 0.92))
    hand = np.ascontiguousarray(hand[:, :length])
    opaque = hand[..., 3] > 127
    skin = np.median(hand[opaque][:, :3], axis=0) if opaque.any() else np.zeros(3)
    fingertip_row = float(hand[:, : length // 12 + 1, 3].sum(axis=1).argmax())
    image = np.hstack([hand, _draw_arm(hand, rng)])
    return Hand(image, length, fingertip_row, _draw_thumb(skin, rng))


def _score_wrist_on_right(cutout: np.ndarray) -> float:
    # A wrist is a straight cut at one end of the longer axis.
    height, width = cutout.shape[:2]
    cut_length = (cutout[:, -2:, 3].max(axis=1) > 64).sum()
    return float(cut_length * (width / height) ** 0.7)


def _draw_arm(hand: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    height, length = hand.shape[:2]
    arm_length = _ARM_LENGTH * length
    wrist = np.repeat(hand[:, -1:], arm_length, axis=1)
    smoothed = cv2.blur(wrist, (1, height // 8 + 1)).astype(np.float32)
    color = smoothed[..., :3] * 255 / np.maximum(smoothed[..., 3:], 1)
    if rng.random() < 0.6:
        sleeve_start = int(length * rng.uniform(0.05, 0.9))
        folds: np.ndarray = rng.normal(1, 0.15, (5, 24)).astype(np.float32)
        folds = cv2.resize(folds, (arm_length, height), interpolation=cv2.INTER_CUBIC)
        fabric = rng.uniform(15, 220) * rng.uniform(0.6, 1.1, 3)
        color[:, sleeve_start:] = folds[:, sleeve_start:, None] * fabric
    arm = premultiply_alpha(color.clip(0, 255).astype(np.uint8), wrist[..., 3])
    weight = np.linspace(1, 0, length // 10 + 1)[:, None]
    seam = np.s_[:, : len(weight)]
    arm[seam] = wrist[seam] * weight + arm[seam] * (1 - weight)
    return arm


def _draw_thumb(skin: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    y, x = np.mgrid[-1:1:40j, 0:6:120j]
    radius = np.hypot(np.minimum(x - 1.3, 0) / 1.3, y / (0.85 + 0.1 * np.sin(x * 1.4 - 2)))
    shading = 0.62 + 0.45 * np.sqrt((1 - radius**2).clip(0)) + 0.1 * y
    shading *= cv2.resize(rng.normal(1, 0.035, (6, 30)), (120, 40))
    nail = np.hypot((x - 1.05) / 0.75, y / 0.52) < 1
    color = skin * shading[..., None] + nail[..., None] * rng.uniform(0, 1) * np.array([18, 20, 28])
    alpha = ((1 - radius) * 16).clip(0, 1) * ((6 - x) / 1.5).clip(0, 1)
    return premultiply_alpha(color.clip(0, 255).astype(np.uint8), (alpha * 255).astype(np.uint8))
