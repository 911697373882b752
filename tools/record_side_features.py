"""Track generated scenes, and save the side features with the true sides.

python tools/record_side_features.py DATA/train FEATURES --scenes 400
python tools/train_side_network.py FEATURES

Each scene is tracked forward and backward from its obverse prompt, which gives two files.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import coinkeras  # Sets TensorFlow's environment, so it comes first.

# isort: split
import numpy as np
import tensorflow as tf

from coinkeras.augmentation.scenes.assets import SceneAssets, read_scene_assets
from coinkeras.augmentation.scenes.prompts import sample_prompts
from coinkeras.augmentation.scenes.sampling import sample_scene
from coinkeras.augmentation.scenes.scene import RenderedFrame
from coinkeras.data.masks import SIDES
from coinkeras.evaluation.mask_metrics import compute_region_similarity

FRAME_COUNT, MIN_SEQUENCE_LENGTH = 60, 8
P_REVERSE_PROMPT = 0.35
# Of a flipping object with equal sides. It is rare, and only dynamics can follow it.
P_EQUAL_SIDES = 0.15


def record_sequence(tracker: coinkeras.Tracker, frames: list[RenderedFrame]) -> dict[str, list]:
    """Track `frames` from a new state, and return each frame's features and truth by name."""
    step, state = (
        tracker.graph.trace_step(tracker.template),
        tracker.graph.create_state(tracker.template),
    )
    columns = defaultdict(list)
    for frame in frames:
        output, state = step(tf.constant(frame.image), tracker.template, state)
        truth = frame.alpha > 127
        row = output.side.features._asdict() | {
            "side_index": frame.side_index,
            "tilt_deg": frame.tilt_deg,
            "is_present": truth.any(),
            "has_reverse": tracker.template.sides.has_reverse,
            "iou": compute_region_similarity(output.mask.numpy() > 0, truth),
            "keyframe_evidence": output.side.keyframe_evidence,
            "tracked_p_flip": output.side.p_flip,
            "tracked_evidence": output.side.evidence,
        }
        for name, value in row.items():
            columns[name].append(np.asarray(value))
    return columns


def record_scene(assets: SceneAssets, rng: np.random.Generator, preset: str, stem: Path) -> None:
    """Sample a scene, and save its sequences in files whose names start with `stem`."""
    prompts, needs_equal_sides = None, rng.random() < P_EQUAL_SIDES
    while prompts is None:
        scene = sample_scene(assets, rng, FRAME_COUNT)
        if not needs_equal_sides or (
            "equal_sides" in scene.tags and {"flip", "toss"} & set(scene.tags)
        ):
            prompts = sample_prompts(scene, rng)
    frames = [scene.render_frame(index) for index in range(FRAME_COUNT)]
    indices = prompts.frame_indices[: 2 if rng.random() < P_REVERSE_PROMPT else 1]
    masks = {
        side: (frames[index].image, frames[index].alpha > 127)
        for side, index in zip(SIDES, indices, strict=False)
    }
    tracker = coinkeras.Tracker.from_preset(preset, **masks)
    for direction, sequence in (
        ("forward", frames[indices[0] :]),
        ("backward", frames[indices[0] :: -1]),
    ):
        if len(sequence) >= MIN_SEQUENCE_LENGTH:
            np.savez(f"{stem}-{direction}.npz", **record_sequence(tracker, sequence))


def main() -> None:
    """Record the scenes that the command line asks for."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("train_root", type=Path, help="the directory of the training data")
    parser.add_argument("output", type=Path)
    parser.add_argument("--scenes", type=int, default=400)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--preset", default="fast")
    options = parser.parse_args()
    assets = read_scene_assets(options.train_root, "train")
    options.output.mkdir(parents=True, exist_ok=True)
    for index in range(options.scenes):
        rng = np.random.default_rng([options.seed, index])
        record_scene(assets, rng, options.preset, options.output / f"{options.seed}_{index:05d}")


if __name__ == "__main__":
    main()
