"""Measure what one correction gains: each clip's true mask, on the frame with the lowest J.

    python tools/benchmark_corrections.py real DATA/real
    python tools/benchmark_corrections.py flips CLIPS --clips clip-0000 clip-0001

Both runs are scored on the same frames, which exclude the prompted ones and the corrected one.
"""

import argparse
from collections import Counter
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from coinkeras.data.annotation import Annotation
from coinkeras.data.datasets.clip import Clip
from coinkeras.data.datasets.clips import read_clips
from coinkeras.data.output_directory import OutputDirectory
from coinkeras.data.prompt_annotations import AnnotationsByObject, FrameAnnotation
from coinkeras.data.video import Video
from coinkeras.errors import InputError
from coinkeras.evaluation.mask_metrics import compute_region_similarity
from coinkeras.jobs.evaluate_tracking import create_annotations
from coinkeras.jobs.monitor import JobMonitor
from coinkeras.jobs.track_job import RESULT_PATTERNS, TrackOutputRequest
from coinkeras.jobs.track_setup import prepare_track_job, segment_sparse_prompts
from coinkeras.jobs.tracked_frame import TrackedFrame

NAME = "target"


def score_frames(clip: Clip, objects: AnnotationsByObject, preset: str) -> dict[int, float]:
    """Track `clip` as `coinkeras track` does, and return J on each scored, unprompted frame."""
    scores, indices = {}, set(clip.scored_frames) - {x.frame_index for x in objects[NAME]}

    def score_frame(frame: TrackedFrame) -> None:
        if frame.index in indices:
            mask, truth = frame.get_mask(NAME) > 0, clip.read_mask(frame.index)
            scores[frame.index] = compute_region_similarity(mask, truth)

    with TemporaryDirectory() as directory:
        request = TrackOutputRequest(preset=preset, output=Path(directory), pictures=False)
        monitor = JobMonitor(on_frame=score_frame)
        job = prepare_track_job(request, Video(clip.video), objects, monitor=monitor)
        with OutputDirectory(request.output, RESULT_PATTERNS) as output:
            job.write_results(output, request, "CPU")
    return scores


def measure_correction(clip: Clip, preset: str) -> tuple[int, float, float]:
    """Return the worst frame of `clip`, and the mean J before and after its correction."""
    video = Video(clip.video)
    annotations = create_annotations(clip, video, clip.prompt_frames, use_boxes=False)
    objects = segment_sparse_prompts({NAME: annotations})
    before = score_frames(clip, objects, preset)
    index = min(before, key=before.__getitem__)
    image, mask = video.read_frame(index).image, clip.read_mask(index)
    annotation = Annotation(image, mask) if mask.any() else Annotation(image, absent=True)
    correction = FrameAnnotation(index, clip.sides.get(index) or "obverse", annotation)
    after = score_frames(clip, {NAME: [*objects[NAME], correction]}, preset)
    return index, fmean(before[frame_index] for frame_index in after), fmean(after.values())


def main() -> None:
    """Print a row for each clip, and the means."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("dataset", choices=("real", "flips"))
    parser.add_argument("root", type=Path, help="the dataset directory")
    parser.add_argument("--clips", nargs="+", default=(), help="the clips to use; by default all")
    parser.add_argument("--preset", default="fast")
    options = parser.parse_args()
    rows = []
    try:
        clips = read_clips(options.dataset, options.root, "val", options.clips, Counter())
        print(f"{'clip':<24} frame  before  after  change")
        for name, clip in clips.items():
            index, before, after = measure_correction(clip, options.preset)
            rows.append((before, after))
            print(f"{name:<24} {index:5}  {before:6.3f}  {after:5.3f}  {after - before:+6.3f}")
    except InputError as error:
        parser.exit(2, f"{error}\n")
    before, after = map(fmean, zip(*rows, strict=True))
    print(f"{'mean':<30}  {before:6.3f}  {after:5.3f}  {after - before:+6.3f}")
    print(f"Lowest change: {min(after - before for before, after in rows):+.3f}")


if __name__ == "__main__":
    main()
