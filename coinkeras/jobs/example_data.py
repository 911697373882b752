"""Draw the datasets of docs/training.md, on which the shipped checkpoints are weak.

    python -m coinkeras.jobs.example_data OUTPUT

OUTPUT/token shows a translucent token: train/ has images and masks, and test/ has clips in the
`flips` layout, on other backgrounds. OUTPUT/negatives shows packages in negative images, whose
targets are positive images: train/ and test/ are COCO datasets with the same targets/.
"""

import argparse
import json
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from coinkeras.augmentation.color import add_jpeg_artifacts
from coinkeras.augmentation.compositing import composite_image, compute_mask_box, warp_foreground
from coinkeras.augmentation.rendering.clips import (
    LabeledFrame,
    create_panning_background,
    draw_clip,
)
from coinkeras.augmentation.rendering.clutter import draw_clutter
from coinkeras.augmentation.rendering.demo_clip import draw_demo_coin
from coinkeras.augmentation.rendering.package_textures import draw_package_texture
from coinkeras.augmentation.rendering.planar_objects import TEXTURE_SIZE
from coinkeras.augmentation.rendering.pose import Pose
from coinkeras.augmentation.rendering.renderer import Lighting
from coinkeras.jobs.clip_writer import write_flip_clip

FRAME_SHAPE = (240, 320)
TOKEN_OPACITY = 0.25
TRAINING_IMAGE_COUNT, TEST_CLIP_COUNT, CLIP_FRAME_COUNT = 96, 6, 36
PACKAGE_COUNT, TEST_SCENE_COUNT = 6, 24


def draw_token_frames(frame_count: int, tilt_deg: float, seed: int) -> Iterator[LabeledFrame]:
    """Yield frames of the token, which starts at `tilt_deg` and rotates by 6 degrees a frame."""
    rng = np.random.default_rng(seed)
    phase, spin, axis = rng.uniform(0, 360, 3)
    scale, distance = rng.uniform(0.5, 0.7), 5 * TEXTURE_SIZE
    poses = [
        Pose(
            160 + 80 * np.cos(phase + index / 11),
            120 + 45 * np.sin(phase + index / 8),
            scale,
            spin + 2 * index,
            tilt_deg + 6 * index,
            axis,
            distance,
        )
        for index in range(frame_count)
    ]
    clutter = draw_clutter((360, 480), rng.uniform(70, 170, 3).tolist(), rng)
    get_background = create_panning_background(clutter, FRAME_SHAPE)
    frames = draw_clip(get_background, draw_demo_coin(), poses, Lighting())
    for index, (image, labels, tilt) in enumerate(frames):
        image = cv2.addWeighted(image, TOKEN_OPACITY, get_background(index), 1 - TOKEN_OPACITY, 0)
        yield add_jpeg_artifacts(image, 90), labels, tilt


def write_token_dataset(root: Path) -> None:
    """Write train/images/, train/masks/ and the clips of test/."""
    rng = np.random.default_rng(0)
    for index in range(TRAINING_IMAGE_COUNT):
        tilt_deg = rng.uniform(-75, 75) + 180 * rng.integers(2)
        image, labels, _ = next(draw_token_frames(2, tilt_deg, index))
        _write_image(root / f"train/images/{index:02}.png", image)
        _write_image(root / f"train/masks/{index:02}.png", labels)
    for index in range(TEST_CLIP_COUNT):
        frames = draw_token_frames(CLIP_FRAME_COUNT, 3, TRAINING_IMAGE_COUNT + index)
        write_flip_clip(root / f"test/clip-{index}", frames)


def draw_negative_scene(
    packages: Sequence[np.ndarray], rng: np.random.Generator
) -> tuple[np.ndarray, dict[int, tuple[int, int, int, int]]]:
    """Return the negative of a scene with three `packages`, and their boxes by package index."""
    image, boxes = draw_clutter(FRAME_SHAPE, rng.uniform(70, 170, 3).tolist(), rng), {}
    for column, index in enumerate(rng.permutation(len(packages))[:3].tolist()):
        x, y, scale = rng.uniform((48, 50, 0.45), (58, 190, 0.7))
        spin, tilt = rng.normal(0, (12, 20))
        pose = Pose(x + 107 * column, y, scale, spin, tilt, 0, 5 * TEXTURE_SIZE)
        homography = pose.compute_homography(packages[index].shape)
        foreground = cv2.cvtColor(packages[index], cv2.COLOR_RGB2RGBA)
        layer = warp_foreground(foreground, [homography], FRAME_SHAPE)
        image, boxes[index] = composite_image(layer, image), compute_mask_box(layer[..., 3] > 127)
    return 255 - image, boxes


def write_negatives_dataset(root: Path, scene_count: int, seed: int) -> None:
    """Write targets/, images/ and instances.json. The targets do not depend on `seed`."""
    rng = np.random.default_rng(0)
    clutter = draw_clutter(FRAME_SHAPE, (128, 128, 128), rng)
    packages = [draw_package_texture((90, 130), clutter, rng) for _ in range(PACKAGE_COUNT)]
    categories = [{"id": index, "name": f"package-{index}"} for index in range(PACKAGE_COUNT)]
    for category, package in zip(categories, packages, strict=True):
        _write_image(root / f"targets/{category['name']}/front.png", package)
    images, annotations, rng = [], [], np.random.default_rng(seed)
    for image_id in range(scene_count):
        scene, boxes = draw_negative_scene(packages, rng)
        _write_image(root / f"images/{image_id:02}.png", scene)
        images.append({"id": image_id, "file_name": f"{image_id:02}.png"})
        annotations += [
            {"image_id": image_id, "category_id": index, "bbox": box}
            for index, box in boxes.items()
        ]
    content = {"images": images, "categories": categories, "annotations": annotations}
    (root / "instances.json").write_text(json.dumps(content), encoding="utf-8")


def _write_image(path: Path, pixels: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("output", type=Path, help="a new directory")
    if (output := parser.parse_args().output).exists():
        parser.error(f"{output} exists. Choose a new directory.")
    write_token_dataset(output / "token")
    write_negatives_dataset(output / "negatives/train", TRAINING_IMAGE_COUNT, seed=1)
    write_negatives_dataset(output / "negatives/test", TEST_SCENE_COUNT, seed=2)
