"""Reads the scenes of `detect` from images or a video, and writes their results."""

import os
import zlib
from collections.abc import Callable, Collection, Generator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from coinkeras.common.progress import show_progress
from coinkeras.data.images import count_image_frames, is_image, list_images, read_image
from coinkeras.data.output_directory import OutputDirectory
from coinkeras.data.prompts_file import MAX_NAME_BYTES
from coinkeras.data.video import Frame, Video
from coinkeras.detection.result import Detections
from coinkeras.errors import InputError
from coinkeras.jobs.detections_file import open_detections_file
from coinkeras.jobs.label_writer import (
    Instance,
    LabeledImage,
    encode_jpeg,
    open_label_writer,
)
from coinkeras.jobs.prefetch import prefetch_items
from coinkeras.visualization.detections import draw_detections
from coinkeras.visualization.video_writer import open_overlay

type WriteScene = Callable[[LabeledImage, Detections], None]


def open_scenes(path: Path, has_stem_labels: bool) -> Video | list[Path]:
    """Validate the value of `scenes`.

    Args:
        path: An image, a directory of images, or a video.
        has_stem_labels: Whether each image gets a label file that is named by its stem.

    Returns:
        The video, or the images' paths.
    """
    if path.is_file() and not (is_image(path) and count_image_frames(path) == 1):
        return Video(path)
    paths = [path] if path.is_file() else list_images(path)
    if not paths:
        raise InputError(f"{path} contains no images. Check scenes=.")
    if len(paths) == 1:
        read_image(paths[0])
    paths_by_stem: dict[str, Path] = {}
    for image_path in paths if has_stem_labels else ():
        if (
            other := paths_by_stem.setdefault(image_path.stem.casefold(), image_path)
        ) != image_path:
            raise InputError(f"{other} and {image_path} would share a YOLO label file. Rename one.")
    return paths


def read_scenes(source: Video | list[Path], skipped: list[str]) -> Generator[LabeledImage]:
    """Read the scenes, with a progress bar.

    Args:
        source: From `open_scenes`.
        skipped: Receives the error message of each unreadable image, or of a truncated video.

    Yields:
        The scenes, without instances.
    """
    if isinstance(source, Video):
        with closing(prefetch_items(source.frames())) as frames:
            for frame in show_progress(frames, "detecting", source.frame_count):
                yield LabeledImage.from_frame(source.path.name, frame, ())
        skipped += [source.warning] if source.warning else []
        return
    for path in show_progress(source, "detecting", len(source), "scene"):
        try:
            yield LabeledImage(path.name, read_image(path), ())
        except InputError as error:
            skipped.append(str(error))


def open_scene_writer(
    source: Video | list[Path],
    targets: Sequence[str],
    output: OutputDirectory,
    stack: ExitStack,
    *,
    formats: Collection[str],
    has_drawings: bool,
) -> WriteScene:
    """Open detections.json, the label files and the drawings.

    Args:
        source: From `open_scenes`.
        targets: All target names.
        output: The entered output directory.
        stack: Finishes the files.
        formats: Any of "coco", "yolo" and "csv".
        has_drawings: Whether to write drawn/, or overlay.mp4 for a video.

    Returns:
        A function that writes one scene's detections.
    """
    add_detections = stack.enter_context(open_detections_file(output))
    write_labels = stack.enter_context(open_label_writer(output, formats, targets))
    if isinstance(source, Video):
        write_overlay = stack.enter_context(open_overlay(output, source.fps))

    def write_scene(scene: LabeledImage, detections: Detections) -> None:
        add_detections(scene.file_name, detections, scene.timing)
        boxes, scores = detections.boxes.astype(float).round(1).tolist(), detections.scores.tolist()
        instances = list(map(Instance, detections.targets, boxes, scores, strict=True))
        write_labels(replace(scene, instances=instances))
        if not has_drawings:
            return
        image = draw_detections(scene.image, detections, targets)
        if scene.timing:
            write_overlay(Frame(int(scene.timing["frame"]), scene.timing["time_s"], image))
        else:
            output.write_bytes(f"drawn/{_format_drawn_name(scene.file_name)}", encode_jpeg(image))

    return write_scene


def _format_drawn_name(file_name: str) -> str:
    """Append `.jpg`. If the name would be too long, a checksum replaces its end."""
    encoded_name = os.fsencode(file_name)
    if len(encoded_name) + len(".jpg") <= MAX_NAME_BYTES:
        return f"{file_name}.jpg"
    return f"{encoded_name[:200].decode(errors='ignore')}-{zlib.crc32(encoded_name):08x}.jpg"
