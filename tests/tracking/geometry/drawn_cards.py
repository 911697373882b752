"""Cards seen by a pinhole camera, drawn with OpenCV alone."""

import cv2
import numpy as np

FRAME_SHAPE = (240, 320)
UNIT_SQUARE = np.float32([[0, 0], [1, 0], [1, 1], [0, 1]])
CARD_WIDTH, CARD_HEIGHT = 180, 120


def draw_texture(seed):
    rng = np.random.default_rng(seed)
    layers = [
        cv2.resize(rng.normal(0, 30, (rows, rows * 3 // 2, 3)), (CARD_WIDTH, CARD_HEIGHT))
        for rows in (6, 14, 34)
    ]
    return (140 + sum(layers)).clip(30, 235).astype(np.uint8)


def project_card(rotation, offset=(0, 0), focal_length=400):
    """Return the corners of a card with that rotation vector."""
    points = np.pad((UNIT_SQUARE - 0.5) * (CARD_WIDTH, CARD_HEIGHT), [(0, 0), (0, 1)])
    camera = np.array([[focal_length, 0, 160], [0, focal_length, 120], [0, 0, 1.0]])
    translation = np.array([*offset, 1.15 * focal_length])
    corners, _ = cv2.projectPoints(points, np.array(rotation, float), translation, camera, None)
    return corners[:, 0].astype(np.float32)


def draw_card(texture, corners, alpha=None):
    """Return the image and the mask, drawn at three times the resolution."""
    source = np.float32(UNIT_SQUARE * texture.shape[1::-1] - 0.5)
    homography = cv2.getPerspectiveTransform(source, 3 * corners - 0.5)
    size = (3 * FRAME_SHAPE[1], 3 * FRAME_SHAPE[0])
    alpha = np.full(texture.shape[:2], 255, np.uint8) if alpha is None else alpha
    coverage = cv2.warpPerspective(alpha, homography, size) > 127
    image = cv2.warpPerspective(texture, homography, size, borderMode=cv2.BORDER_REPLICATE)
    rgba = np.dstack([image, np.full(coverage.shape, 255, np.uint8)]) * coverage[..., None]
    rgba = cv2.resize(rgba, FRAME_SHAPE[::-1], interpolation=cv2.INTER_AREA)
    return rgba[..., :3].copy(), rgba[..., 3] > 127


def draw_finger(image, mask, center, radius=24):
    is_finger = (
        np.hypot(*(np.mgrid[: mask.shape[0], : mask.shape[1]].T[..., ::-1] - center).T) < radius
    )
    return np.where(is_finger[..., None], np.uint8([225, 170, 140]), image), mask & ~is_finger
