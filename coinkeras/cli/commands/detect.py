"""Detect given objects in images or a video, from a few views of each.

coinkeras detect scenes=images targets=targets output=results
coinkeras detect scenes=shelf.jpg targets=mug.png threshold=0.3 output=results
coinkeras detect scenes=aisle.mp4 targets=targets formats=[coco,yolo,csv] output=results
"""

from coinkeras.data.output_directory import SUMMARY_FILE
from coinkeras.errors import InputError
from coinkeras.jobs.detect import DetectRequest, detect_scenes

Request = DetectRequest


def run_command(request: Request) -> None:
    """Detect, and print the summary. An unreadable scene fails the run, after the others."""
    summary = detect_scenes(request)
    print(
        "Searched {scenes} scenes in {detect_s:.1f} s, after {setup_s:.1f} s of setup. "
        "Detections: {detections}.".format(**summary)
    )
    print(f"Results are in {request.output}")
    if skipped := summary["skipped"]:
        raise InputError(f"{skipped[0]} Scenes skipped: {len(skipped)}, listed in {SUMMARY_FILE}.")
