"""Track prompted objects through a video: their masks, sides, corners and flips.

  coinkeras track video=toss.mp4 obverse.mask=heads.png output=results
  coinkeras track video=toss.mp4 obverse.box=[310,140,90,90] \\
      reverse.mask=tails.png reverse.frame=42 output=results
  coinkeras track video=table.mp4 prompts=prompts.json formats=[coco,yolo] output=results
"""

import sys
from collections.abc import Mapping
from typing import Any

from coinkeras.jobs.track import TrackRequest, track_video

Request = TrackRequest


def run_command(request: Request) -> None:
    """Track, and print the summary."""
    print_summary(track_video(request))


def print_summary(summary: Mapping[str, Any]) -> None:
    """Print the counts, the durations and the output directory.

    Args:
        summary: The result of `track_video`.
    """
    if summary["warning"]:
        print(f"coinkeras: {summary['warning']}", file=sys.stderr)
    counts = "Object visible in {visible_frames}; flips: {flips}."
    if "objects" in summary:
        counts = f"Objects: {len(summary['objects'])}; flips: {{flips}}."
    if "dropped_frames" in summary:
        counts += " Frames dropped: {dropped_frames}."
    timing = "Tracked {frames} frames at {fps:.1f} a second, after {setup_s:.1f} s of setup."
    print(timing.format(**summary), counts.format(**summary))
    print(f"Results are in {summary['config']['output']}")
