"""Writes the tracking benchmark's inputs from flip clips. Complete outputs are reused."""

import itertools
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from coinkeras.data.datasets.clips import read_flip_clip
from coinkeras.data.images import limit_image_size
from coinkeras.data.masks import read_labels
from coinkeras.data.track_results import format_mask_name
from coinkeras.data.video import DEFAULT_FPS, Frame, Video
from coinkeras.jobs.clip_writer import write_flip_clip
from coinkeras.visualization.video_writer import write_h264

SIZES = {"480p": (854, 480), "1080p": (1920, 1080), "4K": (3840, 2160)}
OBJECT_CLIPS = {"small": "coin-small", "large": "note-near-flips"}
LONG_VIDEO_MAX_SIZE = 640


def write_scaled_clip(source: Path, size: str, output_directory: Path) -> Path:
    """Write a resized copy of a flip clip.

    Args:
        source: The clip's directory.
        size: A key of `SIZES`.
        output_directory: The directory of the copy.

    Returns:
        `output_directory`.
    """
    if not (output_directory / "annotated.json").exists():
        clip = read_flip_clip(source)
        labeled_frames = (
            (
                cv2.resize(frame.image, SIZES[size]),
                _resize_labels(read_labels(source / format_mask_name(frame.index)), size),
                clip.tilts[frame.index],
            )
            for frame in Video(clip.video).frames()
        )
        write_flip_clip(output_directory, labeled_frames)
    return output_directory


def write_long_video(source: Path, frame_count: int, output_directory: Path) -> tuple[Path, Path]:
    """Write a low-resolution video that repeats a flip clip forward and backward.

    Args:
        source: The clip's directory.
        frame_count: The video's length in frames.
        output_directory: The directory of both output files.

    Returns:
        The paths of the video and of its first frame's mask.
    """
    video_path, mask_path = output_directory / f"{frame_count}.mp4", output_directory / "mask.png"
    if not video_path.exists():
        images = [
            limit_image_size(frame.image, LONG_VIDEO_MAX_SIZE)
            for frame in Video(source / "video.mp4").frames()
        ]
        labels = read_labels(source / format_mask_name(0))
        write_png(limit_image_size(labels, LONG_VIDEO_MAX_SIZE, is_label_map=True), mask_path)
        image_cycle = itertools.cycle(images + images[-2:0:-1])
        frames = (Frame(i, i / DEFAULT_FPS, next(image_cycle)) for i in range(frame_count))
        temporary_path = output_directory / "unfinished"
        write_h264(frames, temporary_path, DEFAULT_FPS)
        temporary_path.replace(video_path)
    return video_path, mask_path


def write_png(pixels: np.ndarray, path: Path) -> None:
    """Write an image with fast compression.

    Args:
        pixels: uint8 or bool, [H, W] or [H, W, 3].
        path: The output file. Its parent directories are created.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, compress_level=1)


def _resize_labels(labels: np.ndarray, size: str) -> np.ndarray:
    return cv2.resize(labels, SIZES[size], interpolation=cv2.INTER_NEAREST_EXACT)
