"""OpenCV's two usual ways to follow a plane: SIFT matches with RANSAC, and ECC alignment.

Corners are [4, 2] in pixels, where pixel i covers [i, i + 1). OpenCV's coordinates are 0.5 less.
"""

import cv2
import numpy as np

from coinkeras.data.corners import rasterize_corners

MAX_DISTANCE_RATIO, MIN_INLIER_COUNT, INLIER_DISTANCE = 0.8, 8, 3.0
ECC_SCALES = (4, 2, 1)
ECC_CRITERIA = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 1e-4)


class SiftTracker:
    """Matches the prompted face with each whole frame, independently of the other frames."""

    def __init__(self, image: np.ndarray, corners: np.ndarray) -> None:
        self._sift, self._corners = cv2.SIFT_create(enable_precise_upscale=True), corners - 0.5
        mask = rasterize_corners(corners, image.shape).astype(np.uint8)
        self._keypoints, self._descriptors = self._sift.detectAndCompute(image, mask)

    def step(self, image: np.ndarray, initial_corners: np.ndarray | None) -> np.ndarray | None:
        """Return the corners, or None with too few inliers. `initial_corners` is not used."""
        keypoints, descriptors = self._sift.detectAndCompute(image, None)
        if min(len(keypoints), len(self._keypoints)) < MIN_INLIER_COUNT:
            return None
        matches = [
            (self._keypoints[first.queryIdx].pt, keypoints[first.trainIdx].pt)
            for first, second in cv2.BFMatcher().knnMatch(self._descriptors, descriptors, k=2)
            if first.distance < MAX_DISTANCE_RATIO * second.distance
        ]
        if len(matches) < MIN_INLIER_COUNT:
            return None
        source, target = np.float32(matches).transpose(1, 0, 2)
        homography, is_inlier = cv2.findHomography(source, target, cv2.RANSAC, INLIER_DISTANCE)
        if homography is None or is_inlier.sum() < MIN_INLIER_COUNT:
            return None
        return cv2.perspectiveTransform(self._corners[None], homography)[0] + 0.5


class EccTracker:
    """Aligns the rectified prompt with each frame, coarse to fine, from the previous corners."""

    def __init__(self, image: np.ndarray, corners: np.ndarray) -> None:
        self._corners = corners
        size = np.linalg.norm(np.roll(corners, -1, 0) - corners, axis=1).reshape(2, 2).mean(0)
        self._templates = {}
        for scale in ECC_SCALES:
            width, height = (size / scale).round().astype(int).tolist()
            rectangle = np.float32([[0, 0], [width, 0], [width, height], [0, height]]) - 0.5
            homography = cv2.getPerspectiveTransform(np.float32(corners / scale - 0.5), rectangle)
            template = cv2.warpPerspective(_downscale(image, scale), homography, (width, height))
            self._templates[scale] = template, rectangle

    def step(self, image: np.ndarray, initial_corners: np.ndarray | None) -> np.ndarray | None:
        """Return the corners, or None if ECC diverges. `initial_corners` replace the previous."""
        if initial_corners is not None:
            self._corners = initial_corners
        corners = self._corners
        for scale, (template, rectangle) in self._templates.items():
            homography = cv2.getPerspectiveTransform(rectangle, np.float32(corners / scale - 0.5))
            try:
                _, homography = cv2.findTransformECC(
                    template,
                    _downscale(image, scale),
                    homography.astype(np.float32),
                    cv2.MOTION_HOMOGRAPHY,
                    ECC_CRITERIA,
                )
            except cv2.error:
                return None
            corners = (cv2.perspectiveTransform(rectangle[None], homography)[0] + 0.5) * scale
        self._corners = corners
        return corners


def _downscale(image: np.ndarray, scale: int) -> np.ndarray:
    gray = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    return cv2.resize(gray, None, fx=1 / scale, fy=1 / scale, interpolation=cv2.INTER_AREA)
