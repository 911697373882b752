"""Measure the presets and their peers on the same inputs, and print Markdown tables.

    python tools/benchmark.py DATA --peer-python TORCH_ENV/bin/python

docs/benchmarks.md explains the metrics, the layout of DATA, and how long each part takes.
"""

import argparse
from pathlib import Path

import benchmark_detection as detection
import benchmark_tracking as tracking
from benchmark_inputs import OBJECT_CLIPS, SIZES
from benchmark_tracking_peers import PEER_NAMES, report_peer_accuracy

PARTS = {
    "speed": tracking.report_speed,
    "answers": tracking.report_response_times,
    "peer-accuracy": report_peer_accuracy,
    "accuracy": tracking.report_accuracy,
    "memory": tracking.report_memory,
    "detection": detection.report_speed,
    "detection-accuracy": detection.report_accuracy,
    "detection-memory": detection.report_memory,
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add_argument = parser.add_argument
    add_argument(
        "data", type=Path, help="the directory with flips/, real/, DAVIS/, lmo/, candy/ and train/"
    )
    add_argument(
        "--output", type=Path, default=Path("outputs/benchmark"), help="results and caches"
    )
    add_argument("--peer-python", type=Path, help="a Python with torch; without it no peer is run")
    add_argument(
        "--peer-sizes",
        nargs="+",
        type=int,
        choices=PEER_NAMES,
        default=list(PEER_NAMES),
        help="the input sizes of SAM 2.1-tiny in pixels, for speed and peer-accuracy",
    )
    add_argument("--parts", nargs="+", choices=PARTS, default=["speed", "answers"])
    add_argument("--presets", nargs="+", default=["fast"])
    add_argument(
        "--sizes", nargs="+", choices=SIZES, default=list(SIZES), help="for speed and detection"
    )
    add_argument("--objects", nargs="+", choices=OBJECT_CLIPS, default=list(OBJECT_CLIPS))
    add_argument("--clips", nargs="+", default=[], help="for peer-accuracy; all if not given")
    add_argument("--long-frames", type=int, default=20_000, help="for memory")
    add_argument(
        "--targets", nargs="+", type=int, default=[1, 50], help="target counts, for detection"
    )
    add_argument(
        "--peer-every", type=int, default=5, help="detection-accuracy gives SAM every n-th scene"
    )
    options = parser.parse_args()
    if "peer-accuracy" in options.parts and not options.peer_python:
        parser.error("peer-accuracy needs --peer-python")
    for part in options.parts:
        print(f"\n## {part}", flush=True)
        PARTS[part](options)


if __name__ == "__main__":
    main()
