"""Render a clip of a rotating coin, and track it with one mask for each side.

coinkeras demo
"""

from dataclasses import dataclass
from pathlib import Path

from coinkeras.cli.commands.track import print_summary


@dataclass(frozen=True)
class Request:
    """The demo's options.

    Attributes:
        output: The output directory. The rendered clip is written to its clip/.
    """

    output: Path = Path("outputs/demo")


def run_command(request: Request) -> None:
    """Run the demo, and print its metrics and output paths."""
    from coinkeras.jobs.demo import run_demo

    summary, scores = run_demo(request.output)
    print_summary(summary)
    print(
        f"Against the ground truth, mask IoU (J) is {scores['J']:.2f} and the side is correct on "
        f"{scores['side_accuracy']:.0%} of frames.\n"
        f"Open {request.output / 'overlay.mp4'} and {request.output / 'timeline.png'}"
    )
