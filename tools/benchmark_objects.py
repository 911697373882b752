"""Measure a session of six identical coins on rendered clips: their identities, and their cost.

    python tools/benchmark_objects.py identity --clips 20
    python tools/benchmark_objects.py cost

An object has changed identity if, on at least five frames on which a third of its coin is visible,
its mask lies mostly on another coin.
"""

import argparse
import resource
import statistics
import time

import cv2
import numpy as np

import coinkeras
from coinkeras.augmentation.rendering.crossing_clip import draw_crossing_clip
from coinkeras.evaluation.mask_metrics import compute_region_similarity

COIN_COUNT = 6
MIN_VISIBLE_FRACTION, MIN_WRONG_FRAME_COUNT = 1 / 3, 5
TIMED_FRAME_COUNT, TIMED_FRAME_SHAPE = 30, (480, 854)


def score_clip(preset: str, seed: int) -> tuple[int, float]:
    """Return the number of objects that change identity in the clip of `seed`, and the mean J."""
    (first_frame, first_labels), *clip = draw_crossing_clip(seed, COIN_COUNT)
    session = coinkeras.TrackingSession.from_preset(preset)
    for label in range(1, COIN_COUNT + 1):
        session.add_prompt(str(label), first_frame, mask=first_labels == label)
    wrong_frame_counts, scores = np.zeros(COIN_COUNT), []
    for frame, labels in clip:
        for label, result in enumerate(session.step(frame).values(), 1):
            mask, truth = result.mask > 0, labels == label
            if truth.sum() > MIN_VISIBLE_FRACTION * (first_labels == label).sum():
                scores.append(compute_region_similarity(mask, truth))
                found_label = np.bincount(labels[mask], minlength=1).argmax()
                wrong_frame_counts[label - 1] += found_label not in (0, label)
    return int((wrong_frame_counts >= MIN_WRONG_FRAME_COUNT).sum()), statistics.fmean(scores)


def report_identities(preset: str, seeds: range) -> None:
    """Print each clip's scores, and the total of the objects that change identity."""
    total = 0
    for seed in seeds:
        changed_count, mean_score = score_clip(preset, seed)
        total += changed_count
        print(f"Clip {seed}: {changed_count} changed identity, mean J {mean_score:.3f}", flush=True)
    print(f"{total} of {COIN_COUNT * len(seeds)} objects changed identity.")


def report_cost(preset: str) -> None:
    """Print the time of a frame and the peak memory for one object and for six, at 480p."""
    clip = [
        [cv2.warpAffine(x, np.eye(2, 3), TIMED_FRAME_SHAPE[::-1]) for x in sample]
        for sample in draw_crossing_clip(0, COIN_COUNT, TIMED_FRAME_COUNT + 1)
    ]
    (first_frame, first_labels), session = clip[0], coinkeras.TrackingSession.from_preset(preset)
    prompt_times = []
    for object_count in (1, COIN_COUNT):
        for label in range(len(session.names) + 1, object_count + 1):
            start_time = time.perf_counter()
            session.add_prompt(str(label), first_frame, mask=first_labels == label)
            prompt_times.append(time.perf_counter() - start_time)
        timed_session, frame_times = session.copy(), []
        for frame, _ in clip[1:]:
            start_time = time.perf_counter()
            timed_session.step(frame)
            frame_times.append(time.perf_counter() - start_time)
        frame_ms = 1000 * statistics.median(frame_times)
        peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6  # On Linux.
        print(f"{object_count} objects: {frame_ms:.1f} ms a frame, {peak_mb:.0f} MB at the peak.")
    print(f"Adding an object from a mask: {statistics.median(prompt_times[1:]):.2f} s.")


def main() -> None:
    """Run the part that the command line names."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", choices=("identity", "cost"))
    parser.add_argument("--preset", default="fast")
    parser.add_argument("--clips", type=int, default=20, help="the number of clips for identity")
    parser.add_argument("--seed", type=int, default=100, help="that of the first clip")
    options = parser.parse_args()
    if options.part == "cost":
        report_cost(options.preset)
    else:
        report_identities(options.preset, range(options.seed, options.seed + options.clips))


if __name__ == "__main__":
    main()
