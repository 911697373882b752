"""Finds the homography under which a frame matches the prompt's texture best."""

import numpy as np
import tensorflow as tf

from coinkeras.tracking.core.geometry import PatchSet
from coinkeras.tracking.core.state import select_state
from coinkeras.tracking.geometry.patch_alignment import PatchAlignment, align_patches
from coinkeras.tracking.geometry.pyramid import COARSE_LEVEL, FINE_LEVEL, MIDDLE_LEVEL, ImagePyramid

_ITERATION_COUNTS = {COARSE_LEVEL: 4, MIDDLE_LEVEL: 4, FINE_LEVEL: 3}
_INLIER_RESIDUALS = {COARSE_LEVEL: 1.0, MIDDLE_LEVEL: 0.45, FINE_LEVEL: 0.25}
_CONTINUITY_BONUS = 0.05  # On the predicted pose's score. It keeps a symmetric face's orientation.
_MIN_TEXTURE_ENERGY = 3.0  # In patches of full contrast. With less, a search cannot succeed.
# The search's initial estimates: how many around the coarse pose and around the predicted one.
_COARSE_START_COUNT, _PREDICTED_START_COUNT = 28, 8
_ROTATION_SIGMA, _AFFINE_SIGMA = 0.2, 0.1  # In radians and in face coordinates.
_FINALIST_COUNT = 4


def match_texture(
    pyramid: ImagePyramid,
    patch_sets: tuple[PatchSet, ...],
    coarse: tf.Tensor,
    predicted: tf.Tensor,
    search_threshold: tf.Tensor,
) -> PatchAlignment:
    """Refine the better of two estimates, or one that is found around them if neither matches.

    Args:
        pyramid: the frame.
        patch_sets: the face's patches for each pyramid level.
        coarse: [3, 3], finite: the pose stage's homography from face coordinates to the frame.
        predicted: [3, 3], finite: the one extrapolated from the previous frames.
        search_threshold: the middle level's score below which to search; 0 for never. The search
            costs about twice as much as the rest.

    Returns:
        The alignment. Its score is the mean of two levels', since blur lowers the fine level's.
    """

    def align_level(index: int, homographies: tf.Tensor) -> PatchAlignment:
        level, iteration_count = pyramid.build_level(index), _ITERATION_COUNTS[index]
        return align_patches(
            level, patch_sets[index], homographies, iteration_count, _INLIER_RESIDUALS[index]
        )

    def search_pose() -> PatchAlignment:
        aligned = align_level(COARSE_LEVEL, _sample_starts(coarse, predicted))
        indices = tf.math.top_k(aligned.score, _FINALIST_COUNT).indices
        # An exact outline in the wrong orientation would only lose precision at the coarse level.
        rotated = coarse @ _build_rotations(np.radians([90, 180, 270]))
        finalists = tf.concat([rotated, tf.gather(aligned.homography, indices)], 0)
        found = _select_best(align_level(MIDDLE_LEVEL, finalists))
        return select_state(found.score > local.score + _CONTINUITY_BONUS, found, local)

    local = _select_best(
        align_level(MIDDLE_LEVEL, tf.stack([coarse, predicted])), (0, _CONTINUITY_BONUS)
    )
    is_textured = tf.reduce_sum(tf.square(patch_sets[MIDDLE_LEVEL].values)) > _MIN_TEXTURE_ENERGY
    is_searched = is_textured & (local.score < search_threshold)
    middle = tf.cond(is_searched, search_pose, lambda: local)
    fine = _select_best(align_level(FINE_LEVEL, middle.homography[None]))
    return fine._replace(score=(middle.score + fine.score) * 0.5)


def _select_best(alignments: PatchAlignment, bonuses: tuple[float, ...] = (0,)) -> PatchAlignment:
    index = tf.argmax(alignments.score + np.array(bonuses, np.float32))
    return PatchAlignment(*(tf.gather(field, index) for field in alignments))


def _sample_starts(coarse: tf.Tensor, predicted: tf.Tensor) -> tf.Tensor:
    """Return [N, 3, 3]: fixed perturbations of both, those of `coarse` in all four orientations."""
    rng = np.random.default_rng(0)
    angles = rng.normal(np.arange(_COARSE_START_COUNT) * np.pi / 2, _ROTATION_SIGMA)
    warps = _build_rotations(np.pad(angles, (0, _PREDICTED_START_COUNT)))
    warps[:, :2] += rng.normal(0, _AFFINE_SIGMA, (len(warps), 2, 3))
    return tf.concat([coarse @ warps[: len(angles)], predicted @ warps[len(angles) :]], 0)


def _build_rotations(angles: np.ndarray) -> np.ndarray:
    rotations = np.tile(np.eye(3, dtype=np.float32), (len(angles), 1, 1))
    rotations[:, 0, 0] = rotations[:, 1, 1] = np.cos(angles)
    rotations[:, 0, 1], rotations[:, 1, 0] = -np.sin(angles), np.sin(angles)
    return rotations
