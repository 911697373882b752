"""Render varied clips with their truth in the `flips` layout, from the training data only.

python tools/generate_validation_clips.py DATA/train CLIPS
coinkeras evaluate dataset=flips data.root=CLIPS output=SCORES
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from coinkeras.augmentation.scenes.assets import SceneAssets, read_scene_assets
from coinkeras.augmentation.scenes.prompts import sample_prompts
from coinkeras.augmentation.scenes.sampling import sample_scene
from coinkeras.augmentation.scenes.scene import Scene
from coinkeras.data.masks import SIDES
from coinkeras.errors import InputError
from coinkeras.jobs.clip_writer import write_flip_clip

MIN_FRAME_COUNT, MAX_FRAME_COUNT = 40, 80


def render_samples(scene: Scene) -> Iterator[tuple[np.ndarray, np.ndarray, float]]:
    """Yield the RGB image, the labels and the tilt in degrees of each frame of `scene`."""
    for index in range(scene.frame_count):
        frame = scene.render_frame(index)
        yield frame.image, (frame.alpha > 127) * np.uint8(frame.side_index + 1), frame.tilt_deg


def generate_clip(assets: SceneAssets, rng: np.random.Generator, directory: Path) -> list[str]:
    """Write a scene whose obverse can be prompted to `directory`, and return its tags."""
    prompts = None
    while prompts is None:
        scene = sample_scene(assets, rng, int(rng.integers(MIN_FRAME_COUNT, MAX_FRAME_COUNT + 1)))
        prompts = sample_prompts(scene, rng)
    tags = sorted([*scene.tags, prompts.style])
    write_flip_clip(
        directory,
        render_samples(scene),
        quality=int(rng.integers(19, 28)),
        fps=scene.fps,
        prompt_frames=dict(zip(SIDES, prompts.frame_indices, strict=False)),
        metadata={"tags": tags, "fps": scene.fps},
    )
    return tags


def main() -> None:
    """Write the clips that the command line asks for, and print the count of each tag."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("train_root", type=Path, help="the directory of the training data")
    parser.add_argument("output", type=Path, help="receives one directory per clip")
    parser.add_argument("--clips", type=int, default=200, help="the number of clips to write")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--split", choices=("validation", "train"), default="validation")
    parser.add_argument("--start", type=int, default=0, help="the index of the first clip")
    options = parser.parse_args()
    if options.clips < 1 or min(options.seed, options.start) < 0:
        parser.error("--clips must be positive, and --seed and --start must not be negative.")
    tag_counts: Counter[str] = Counter()
    try:
        assets = read_scene_assets(options.train_root, options.split)
        for index in range(options.start, options.start + options.clips):
            rng = np.random.default_rng([options.seed, index])
            tag_counts.update(generate_clip(assets, rng, options.output / f"clip-{index:04d}"))
    except InputError as error:
        parser.exit(2, f"{error}\n")
    for tag, count in sorted(tag_counts.items()):
        print(f"{tag}: {count}")


if __name__ == "__main__":
    main()
