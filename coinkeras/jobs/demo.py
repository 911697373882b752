"""Render a clip of a rotating coin, save it as a benchmark clip, and track it from the files."""

from pathlib import Path
from typing import Any

from coinkeras.augmentation.rendering.demo_clip import FRAME_COUNT, draw_demo_clip
from coinkeras.common.progress import show_progress
from coinkeras.data.datasets.clips import read_flip_clip
from coinkeras.data.masks import SIDES
from coinkeras.data.output_directory import OutputDirectory
from coinkeras.data.prompts import PromptConfig
from coinkeras.data.track_results import format_mask_name
from coinkeras.evaluation.clip_metrics import score_clip
from coinkeras.jobs.clip_writer import write_flip_clip
from coinkeras.jobs.track import TrackRequest, track_video
from coinkeras.jobs.track_job import RESULT_PATTERNS


def run_demo(output: Path) -> tuple[dict[str, Any], dict[str, float]]:
    """Render, track and score the demo clip.

    Args:
        output: The output directory. The clip is written to its `clip/`.

    Returns:
        The content of summary.json, and the metrics against the rendered ground truth.
    """
    OutputDirectory(output, RESULT_PATTERNS)  # Validates the directory before rendering.
    clip_directory = output / "clip"
    with show_progress(draw_demo_clip(), "rendering the clip", FRAME_COUNT) as frames:
        write_flip_clip(clip_directory, frames)
    clip = read_flip_clip(clip_directory)
    obverse, reverse = (
        PromptConfig(
            mask=(clip_directory / format_mask_name(clip.prompt_frames[side]),),
            frame=(clip.prompt_frames[side],),
        )
        for side in SIDES
    )
    request = TrackRequest(video=str(clip.video), obverse=obverse, reverse=reverse, output=output)
    return track_video(request), score_clip(clip, output, set(clip.prompt_frames.values()))
