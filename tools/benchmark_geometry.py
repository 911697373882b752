"""Measure the corners against OpenCV's SIFT and ECC homographies, and print Markdown tables.

    python tools/benchmark_geometry.py DATA

DATA has train/ and real/. docs/geometry.md explains the clips and the metrics.
"""

import argparse
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
from geometry_clips import CONDITIONS, REAL_CLIPS, CornerClip, generate_clip, read_real_clip
from measure import print_table
from peer_homography import EccTracker, SiftTracker

import coinkeras
from coinkeras.augmentation.scenes.assets import read_scene_assets
from coinkeras.tracking.geometry.frontal_shape import UNIT_SQUARE
from coinkeras.tracking.geometry.rectification import warp_face

PEERS = {"sift": SiftTracker, "ecc": EccTracker}
MAX_ERROR = 5.0  # Pixels.
FEATURE_MARGIN = 12  # Pixels at the border of the rectified face in which no feature is measured.


def list_passes(clip: CornerClip) -> list[range]:
    """Return the frame indices from the first prompt forward and backward, as `track` runs."""
    start = min(clip.prompts)
    return [range(start, len(clip.images)), range(start, -1, -1)]


def track_corners(clip: CornerClip, method: str) -> tuple[np.ndarray, float]:
    """Return the corners [T, 4, 2], NaN without a pose, and the CPU seconds per frame."""
    corners, step_count = np.full((len(clip.images), 4, 2), np.nan), 0
    by_side = {clip.side_indices[index]: prompt for index, prompt in clip.prompts.items()}
    if method in PEERS:
        peers = {side: PEERS[method](x.image, np.array(x.corners)) for side, x in by_side.items()}
    else:
        tracker = coinkeras.Tracker.from_preset(method, obverse=by_side[0], reverse=by_side.get(1))
    start_s = time.process_time()
    for indices in list_passes(clip):
        if method not in PEERS:
            tracker.reset()
        previous_side = None
        for index in indices:
            image, side = clip.images[index], clip.side_indices[index]
            if method not in PEERS:
                result = tracker.step(image).corners
            elif clip.is_scored[index] or index in clip.prompts:
                # A peer cannot follow a flip, so it gets the side, and the corners after each gap.
                initial = None if side == previous_side else clip.corners[index]
                result, previous_side = peers[side].step(image, initial), side
            else:
                previous_side = None
                continue
            step_count += 1
            corners[index] = np.nan if result is None else result
    return corners, (time.process_time() - start_s) / step_count


def summarize_errors(errors: np.ndarray) -> dict[str, float]:
    """Summarize the frames' errors in pixels, which are NaN without a pose."""
    return {
        "Frames": len(errors),
        "With a pose (%)": 100 * np.isfinite(errors).mean(),
        "Mean (px)": np.nanmean(errors),
        "Median (px)": np.nanmedian(errors),
        f"Within {MAX_ERROR:.0f} px (%)": 100 * (errors <= MAX_ERROR).mean(),
    }


def report_corner_errors(clips: Sequence[CornerClip], methods: Sequence[str]) -> None:
    """Print each method's mean distance to the true corners, over the scored frames."""
    rows = []
    for method in methods:
        errors, durations = [], []
        for clip in clips:
            corners, duration_s = track_corners(clip, method)
            errors.append(np.linalg.norm(corners - clip.corners, axis=-1).mean(-1)[clip.is_scored])
            durations.append(duration_s)
        sharp = [x for x, clip in zip(errors, clips, strict=True) if not clip.has_motion_blur]
        for name, subset in (("all", errors), ("no motion blur", sharp)):
            if subset:
                summary = summarize_errors(np.concatenate(subset))
                row = {"Clips": f"{name} ({len(subset)})", "Method": method, **summary}
                rows.append(row | {"CPU ms": 1000 * np.mean(durations)})
    print_table(rows)


def rectify_frames(clip: CornerClip, corners: np.ndarray) -> Iterator[np.ndarray | None]:
    """Yield each frame's gray face at its size in the first frame, or None without a pose."""
    edge_lengths = np.linalg.norm(np.roll(clip.corners[0], -1, 0) - clip.corners[0], axis=1)
    width, height = edge_lengths.reshape(2, 2).mean(0).astype(int).tolist()
    for image, points in zip(clip.images, corners.astype(np.float32), strict=True):
        if np.isnan(points).any():
            yield None
            continue
        homography = cv2.getPerspectiveTransform(UNIT_SQUARE, points)
        yield warp_face(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), homography, (width, height))


def measure_motion(reference: np.ndarray, face: np.ndarray | None) -> float:
    """Return the median displacement of the reference's features by optical flow, in pixels."""
    if face is None:
        return np.nan
    interior = np.pad(np.ones(np.subtract(face.shape, 2 * FEATURE_MARGIN), "u1"), FEATURE_MARGIN)
    points = cv2.goodFeaturesToTrack(reference, 100, 0.05, 8, mask=interior)
    # Optical flow assumes constant brightness, so the local mean is removed.
    first, second = (
        cv2.addWeighted(x, 1, cv2.GaussianBlur(x, (0, 0), 8), -1, 128) for x in (reference, face)
    )
    moved, is_found, _ = cv2.calcOpticalFlowPyrLK(first, second, points, None)
    return float(np.median(np.where(is_found, np.linalg.norm(moved - points, axis=-1), np.inf)))


def report_residual_motion(root: Path, methods: Sequence[str], output: Path | None) -> None:
    """Print how far each real clip's rectified video moves, and save it as a contact sheet."""
    rows = []
    for name in REAL_CLIPS:
        clip = read_real_clip(root / name)
        for method in methods:
            reference, *faces = rectify_frames(clip, track_corners(clip, method)[0])
            motion = np.array([measure_motion(reference, face) for face in faces])
            summary = summarize_errors(motion) | {"Max (px)": np.nanmax(motion)}
            rows.append({"Clip": name, "Method": method, **summary})
            if output:
                # The mean of all frames is as sharp as the first if the video stands still.
                faces = [face for face in faces if face is not None]
                sheet = np.hstack([reference, np.mean(faces, 0), *faces[36::37]]).astype(np.uint8)
                cv2.imwrite(str(output / f"{name}-{method}.png"), sheet)
    print_table(rows)


def main() -> None:
    """Run the parts that the command line selects."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parts = [*CONDITIONS, "real"]
    parser.add_argument("data", type=Path, help="the directory with train/ and real/")
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--methods", nargs="+", default=["fast", *PEERS], help="presets and peers")
    parser.add_argument("--clips", type=int, default=12, help="generated clips per condition")
    parser.add_argument("--output", type=Path, help="a directory for the rectified contact sheets")
    options = parser.parse_args()
    if options.output:
        options.output.mkdir(parents=True, exist_ok=True)
    for part in options.parts:
        print(f"\n{part}")
        if part == "real":
            report_residual_motion(options.data / "real", options.methods, options.output)
        else:
            assets = read_scene_assets(options.data / "train", "validation")
            clips = [generate_clip(assets, part, index) for index in range(options.clips)]
            report_corner_errors(clips, options.methods)


if __name__ == "__main__":
    main()
