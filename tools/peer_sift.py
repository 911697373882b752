"""SIFT with RANSAC as an instance detector.

    python tools/peer_sift.py TARGETS SCENE...

Each view is matched with the scene; a homography with enough inliers maps its corners to a box.
Prints JSON: the set-up time, each scene's time, and each scene's [target, box, score] rows.
"""

import json
import sys
import time
from pathlib import Path

import cv2
import numpy as np

from coinkeras.data.images import read_image
from coinkeras.data.targets import list_targets, read_views

MAX_DISTANCE_RATIO, MIN_INLIER_COUNT = 0.8, 6
SIFT = cv2.SIFT_create()


def _extract_features(image: np.ndarray, mask: np.ndarray | None = None) -> tuple:
    points, descriptors = SIFT.detectAndCompute(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), mask)
    return np.float32([point.pt for point in points]), descriptors, image.shape[1::-1]


def _locate_view(view: tuple, scene: tuple) -> tuple[list[float], int]:
    """Return the box (x, y, w, h) and the inlier count, which is 0 if the view is not found."""
    if min(len(view[0]), len(scene[0])) < MIN_INLIER_COUNT:
        return [], 0
    pairs = cv2.BFMatcher().knnMatch(view[1], scene[1], k=2)
    matches = [
        (first.queryIdx, first.trainIdx)
        for first, second in pairs
        if first.distance < MAX_DISTANCE_RATIO * second.distance
    ]
    if len(matches) < MIN_INLIER_COUNT:
        return [], 0
    view_indices, scene_indices = np.array(matches).T
    homography, inliers = cv2.findHomography(
        view[0][view_indices], scene[0][scene_indices], cv2.RANSAC, 5
    )
    if homography is None or inliers.sum() < MIN_INLIER_COUNT:
        return [], 0
    view_corners = np.float32([[(0, 0), (1, 0), (1, 1), (0, 1)]]) * np.float32(view[2])
    corners = cv2.perspectiveTransform(view_corners, homography)[0].clip(0, scene[2])
    return [*corners.min(0).tolist(), *np.ptp(corners, axis=0).tolist()], int(inliers.sum())


def main(targets: Path, *scenes: Path) -> None:
    start_time = time.perf_counter()
    views = {
        name: [
            _extract_features(rgba[..., :3], rgba[..., 3].copy())
            for path in paths
            for rgba in read_views(path, name)
        ]
        for name, paths in list_targets(targets).items()
    }
    report = {"setup_s": time.perf_counter() - start_time, "scene_s": [], "found": []}
    for path in scenes:
        start_time = time.perf_counter()
        scene = _extract_features(read_image(path))
        best_matches = {
            name: max(
                (_locate_view(view, scene) for view in target_views), key=lambda match: match[1]
            )
            for name, target_views in views.items()
        }
        report["found"].append([[name, *match] for name, match in best_matches.items() if match[1]])
        report["scene_s"].append(time.perf_counter() - start_time)
    print(json.dumps(report))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
