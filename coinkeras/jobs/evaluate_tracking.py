"""Track each clip of a benchmark exactly as `coinkeras track` does, and score the files."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from coinkeras.augmentation.compositing import compute_mask_box
from coinkeras.data.annotation import Annotation
from coinkeras.data.datasets.clip import Clip
from coinkeras.data.datasets.clips import read_clips
from coinkeras.data.masks import check_mask_size
from coinkeras.data.output_directory import SUMMARY_FILE, OutputDirectory
from coinkeras.data.prompt_annotations import FrameAnnotation, clip_prompt_box
from coinkeras.data.prompts_file import validate_object_names
from coinkeras.data.track_results import OBJECTS_DIRECTORY
from coinkeras.data.video import Video
from coinkeras.errors import InputError
from coinkeras.evaluation.clip_metrics import average_scores, count_clip_flips, score_clip
from coinkeras.evaluation.flip_metrics import pool_flip_counts
from coinkeras.jobs.device import report_device
from coinkeras.jobs.evaluate_request import EvaluateRequest
from coinkeras.jobs.track_job import NAMED_RESULT_PATTERNS, RESULT_PATTERNS
from coinkeras.jobs.track_setup import prepare_track_job

SCORES_FILE = "scores.csv"

type Scores = dict[str, float]


def evaluate_tracking(
    request: EvaluateRequest, on_clip: Callable[[str, Scores], None]
) -> dict[str, Any]:
    """Write clips/NAME/, scores.csv and summary.json.

    The objects of one video are tracked together, and each is scored as a clip `VIDEO/OBJECT`.

    Args:
        request: The dataset, the tracker's options and the output directory.
        on_clip: Called with each clip's name and metrics when it is scored.

    Returns:
        The summary: "mean", "clips", "data", "device" and "config".
    """
    config, source, skipped = request.resolve_tracker_config(), request.data, Counter[str]()
    clips = read_clips(request.dataset, source.root, source.split, request.clips, skipped)
    groups = _group_clips_by_video(request, clips, skipped)
    patterns = [f"clips/*/{name}" for name in (*RESULT_PATTERNS, *NAMED_RESULT_PATTERNS)]
    input_paths = {path for clip in clips.values() for path in (clip.video, *clip.truth_paths)}
    output = OutputDirectory(request.output, [SCORES_FILE, SUMMARY_FILE, *patterns], input_paths)
    scores: dict[str, Scores] = {}
    flip_counts, frame_count = [], 0
    with ExitStack() as stack:
        for video_name, (video, objects) in groups.items():
            annotations = {
                name: create_annotations(clip, video, _select_prompts(request, clip), request.boxes)
                for name, clip in objects.items()
            }
            job = prepare_track_job(request, video, annotations)
            if not scores:  # Earlier results are kept until a tracker has loaded.
                stack.enter_context(output)
                device = report_device()
            directory = output.get_subdirectory(f"clips/{video_name}")
            has_objects = video_name not in clips
            summary = job.write_results(
                directory, request, device, has_object_directories=has_objects
            )
            frame_count += summary["frames"]
            for name, clip in objects.items():
                results = (
                    directory.root / OBJECTS_DIRECTORY / name if has_objects else directory.root
                )
                clip_name = f"{video_name}/{name}" if has_objects else name
                scores[clip_name] = score_clip(clip, results, _list_excluded_frames(request, clip))
                scores[clip_name] |= {"fps": summary["fps"], "setup_s": summary["setup_s"]}
                if request.dataset == "real" and clip.has_flips:
                    flip_counts.append(count_clip_flips(clip, results))
                on_clip(clip_name, scores[clip_name])
        mean = average_scores(scores.values())
        if flip_counts:  # Pooled, because many real clips have no flip.
            mean["flip_f1"] = pool_flip_counts(flip_counts).f1
        with output.open_table(SCORES_FILE, ["clip", *mean]) as add_row:
            for name, row in [*scores.items(), ("mean", mean)]:
                add_row([name, *(round(row[key], 4) if key in row else None for key in mean)])
        summary = {
            "mean": mean,
            "clips": scores,
            "data": {"layout": request.dataset, "image_count": frame_count, "skipped": +skipped},
            "device": device,
            "config": request.serialize(config),
        }
        output.write_summary(summary)
    return summary


def _select_prompts(request: EvaluateRequest, clip: Clip) -> Mapping[str, int]:
    frames = clip.prompt_frames
    return {"obverse": frames["obverse"]} if request.obverse_only else frames


def _list_excluded_frames(request: EvaluateRequest, clip: Clip) -> Collection[int]:
    # Real clips are scored on the same frames with one prompt as with two.
    prompts = clip.prompt_frames if request.dataset == "real" else _select_prompts(request, clip)
    return set(prompts.values())


def _group_clips_by_video(
    request: EvaluateRequest, clips: Mapping[str, Clip], skipped: Counter[str]
) -> dict[str, tuple[Video, dict[str, Clip]]]:
    """Return each video with its clips by object name, omitting those with nothing to score."""
    groups: dict[str, tuple[Video, dict[str, Clip]]] = {}
    for name, clip in clips.items():
        frames = {*clip.scored_frames, *(x for x in clip.side_scored_frames if clip.sides[x])}
        if not frames.difference(_list_excluded_frames(request, clip)):
            skipped["clip without a frame to score"] += 1
            continue
        video_name, _, object_name = name.partition("/")
        if video_name not in groups:
            groups[video_name] = Video(clip.video), {}
        video, objects = groups[video_name]
        objects[object_name or name] = _resize_true_masks(clip, video)
        if object_name:
            validate_object_names(objects)
    if not groups:
        raise InputError(
            f"No clip of {request.data.root} has a frame to score. Label more frames: prompts, "
            "edge-on frames and the last frame of a DAVIS sequence are not scored."
        )
    return groups


def _resize_true_masks(clip: Clip, video: Video) -> Clip:
    return replace(clip, read_mask=lambda index: video.resize_to_display(clip.read_mask(index)))


def create_annotations(
    clip: Clip, video: Video, prompt_frames: Mapping[str, int], use_boxes: bool
) -> list[FrameAnnotation]:
    """Create the prompts of a clip: its own boxes if it has any, or else its true masks.

    Args:
        clip: The ground truth.
        video: The clip's video.
        prompt_frames: The frame index for each side to prompt.
        use_boxes: Whether to replace each true mask by its bounding box.

    Returns:
        One annotation for each side in `prompt_frames`.
    """
    images = video.pick(set(prompt_frames.values()))
    annotations = []
    for side, index in prompt_frames.items():
        image, description = images[index], f"frame {index} of {video.path}"
        if clip.prompt_boxes:
            box = clip_prompt_box(clip.prompt_boxes[side], f"{side}.box", image, description)
            annotations.append(FrameAnnotation(index, side, Annotation(image, box=box)))
            continue
        mask = check_mask_size(clip.read_mask(index), f"The {side}'s mask", image, description)
        if not mask.any():
            raise InputError(
                f"The mask of {description} is empty. Give a frame that shows the {side}."
            )
        annotation = (
            Annotation(image, box=compute_mask_box(mask)) if use_boxes else Annotation(image, mask)
        )
        annotations.append(FrameAnnotation(index, side, annotation))
    return annotations
