"""Run the manual's examples: python tools/run_docs.py NEW_DIRECTORY PAGE.md ...

A `sh` or `python` block is run if the line before it is `<!-- ci -->`. Each page runs in its own
directory, which contains the files that the examples name (see `write_samples`). After
`<!-- ci: short -->`, the block's counts of steps, examples and scenes are set to 1.
"""

import itertools
import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from PIL import Image

from coinkeras.augmentation.compositing import compute_mask_box
from coinkeras.augmentation.rendering.demo_clip import draw_demo_clip
from coinkeras.data.masks import encode_labels
from coinkeras.data.video import DEFAULT_FPS, Frame
from coinkeras.visualization.video_writer import write_h264

CODE_BLOCK_PATTERN = re.compile(
    r"^<!-- ci(: short)? -->\n```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL
)
COUNT_PATTERN = re.compile(r"\b(steps|steps_per_epoch|epochs|batch_size|validation_scenes)=\d+")
INTERPRETER_COMMANDS = {"sh": ["bash", "-ec"], "python": [sys.executable, "-c"]}
SOURCE_FRAME_COUNT = 40  # The first frames of the demo clip, which contain one flip.
REVERSE_FRAME_INDEX = 20


def render_sample_frames() -> list[tuple[np.ndarray, np.ndarray]]:
    """Render the demo clip from a frontal obverse to a frontal reverse.

    Returns:
        `REVERSE_FRAME_INDEX + 1` pairs of an RGB uint8 [H, W, 3] image and uint8 [H, W] labels.
    """
    clip = list(itertools.islice(draw_demo_clip(), SOURCE_FRAME_COUNT))
    obverse_index, reverse_index = (
        np.argmin([tilt if labels.max() == side else np.inf for _, labels, tilt in clip])
        for side in (1, 2)
    )
    return [
        clip[index][:2]
        for index in np.linspace(obverse_index, reverse_index, REVERSE_FRAME_INDEX + 1).astype(int)
    ]


def write_samples(directory: Path, frames: list[tuple[np.ndarray, np.ndarray]]) -> None:
    """Write the input files that the examples use.

    They are toss.mp4 with the masks heads.png (frame 0) and tails.png (frame 20), photo.png (RGBA),
    scenes/, targets/coin/, my_coin/images/ and my_coin/masks/.

    Args:
        directory: The page's working directory.
        frames: From `render_sample_frames`.
    """
    for name in ("scenes", "targets/coin", "my_coin/images", "my_coin/masks"):
        (directory / name).mkdir(parents=True)
    video = (Frame(index, index / DEFAULT_FPS, image) for index, (image, _) in enumerate(frames))
    write_h264(video, directory / "toss.mp4", DEFAULT_FPS, crf=18)
    for index, (image, labels) in enumerate(frames):
        Image.fromarray(image).save(directory / f"my_coin/images/{index}.jpg", quality=95)
        (directory / f"my_coin/masks/{index}.png").write_bytes(encode_labels(labels))
    for name, (image, labels) in {"heads": frames[0], "tails": frames[-1]}.items():
        (directory / f"{name}.png").write_bytes(encode_labels(labels))
        Image.fromarray(image).save(directory / f"scenes/{name}.jpg", quality=95)
        x, y, w, h = compute_mask_box(labels)
        foreground = np.dstack([image, np.uint8(255) * (labels > 0)])[y : y + h, x : x + w]
        Image.fromarray(foreground).save(directory / f"targets/coin/{name}.png")
    (directory / "photo.png").write_bytes((directory / "targets/coin/heads.png").read_bytes())


def main(directory: str, *pages: str) -> None:
    """Run the examples, stopping at the first block that fails.

    Args:
        directory: A new directory, in which each page gets a subdirectory.
        *pages: The Markdown files.
    """
    frames = render_sample_frames()
    for page in map(Path, pages):
        if blocks := CODE_BLOCK_PATTERN.findall(page.read_text(encoding="utf-8")):
            write_samples(Path(directory, page.stem), frames)
        for is_short, language, text in blocks:
            code = COUNT_PATTERN.sub(r"\1=1", text) if is_short else text
            print(f"\n-- {page.name}\n{code}", end="", flush=True)
            start_time = time.perf_counter()
            subprocess.run(
                [*INTERPRETER_COMMANDS[language], code], cwd=Path(directory, page.stem), check=True
            )
            print(f"-- {time.perf_counter() - start_time:.0f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
