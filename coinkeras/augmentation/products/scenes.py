"""Shelves, cluttered scenes and close-ups of products, with views of some of the products."""

from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np

from coinkeras.augmentation.compositing import compute_mask_box, premultiply_alpha
from coinkeras.augmentation.copy_paste.backgrounds import crop_around_object, sample_surface
from coinkeras.augmentation.copy_paste.camera import apply_camera_effects
from coinkeras.augmentation.copy_paste.canvas import Canvas, Instance
from coinkeras.augmentation.products.families import Product, sample_cutout, sample_family
from coinkeras.augmentation.products.packages import draw_text
from coinkeras.augmentation.products.specimens import (
    deform_view,
    flatten_view,
    relight_foreground,
    warp_view,
)
from coinkeras.data.datasets.asset_pool import AssetPool
from coinkeras.data.sampling import sample_item

VIEW_LENGTH_PX = 160
_REFERENCE_SIZE_PX = 320


class Pose(NamedTuple):
    """A view of a product, and the rotation near which the scene shows it.

    Attributes:
        view: The foreground, as a user would provide it.
        rotation_index: The counterclockwise rotation from the view to the scene, in steps of 45°.
    """

    view: np.ndarray
    rotation_index: int


class ProductScene(NamedTuple):
    """A labeled scene.

    Attributes:
        image: RGB uint8 [S, S, 3].
        poses: For each of T targets, its poses. A target may be absent from the scene.
        instances: The objects. Those with `target` T or more are not targets.
        family_indices: For each value of `Instance.target`, the family of that product.
    """

    image: np.ndarray
    poses: list[list[Pose]]
    instances: list[Instance]
    family_indices: list[int]


@dataclass
class _Entry:
    """A product in one scene, with (view index, rotation in degrees) of each of its poses."""

    product: Product
    family_index: int
    poses: list[tuple[int, float]] = field(default_factory=list)


def sample_product_scene(
    assets: AssetPool, size: int, target_count: int, rng: np.random.Generator, view_count: int = 2
) -> ProductScene:
    """Sample a scene.

    Args:
        assets: The source objects and images.
        size: Edge length of the scene, in pixels.
        target_count: Number of targets.
        rng: Random generator.
        view_count: Number of poses of each target.

    Returns:
        The scene.
    """
    selector = rng.random()
    is_shelf, is_close_up = selector < 0.35, selector > 0.8
    entries = []
    for family_index in range(max(target_count - 1, 1)):
        count = int(rng.integers(2, 4))
        family = sample_family(assets, count, 0.3 if 0.35 <= selector <= 0.8 else 0.65, rng)
        entries += [_Entry(product, family_index) for product in family]
    entries = [entries[index] for index in rng.permutation(len(entries))]
    for entry in entries:
        for _ in range(view_count):
            is_upright = rng.random() < (0.85 if is_shelf else 0.3)
            rotation_deg = 0 if is_upright else 45 * int(rng.integers(8))
            entry.poses.append((int(rng.integers(len(entry.product.views))), rotation_deg))
    poses = [_sample_poses(assets, entry, is_shelf, rng) for entry in entries[:target_count]]
    present = [i for i in range(len(entries)) if i >= target_count or rng.random() < 0.85]
    canvas = Canvas(sample_surface(assets, (size, size), rng, 0.45 if is_close_up else 0.1))
    if is_shelf:
        _fill_shelves(canvas, entries, present or [0], rng)
    else:
        if not is_close_up and rng.random() < 0.45:
            canvas, poses[0] = _sample_real_background(assets, size, view_count, rng)
            entries[0].family_index, present = -1, [index for index in present if index]
        _scatter_products(assets, canvas, entries, present, is_close_up, rng)
    image = apply_camera_effects(canvas.image, rng)
    if rng.random() < 0.3:  # Uneven, colored light.
        light = np.exp(rng.normal(0, 0.3) + rng.normal(0, 0.25, (3, 2, 1)) + rng.normal(0, 0.08, 3))
        light = cv2.resize((80 * light).clip(20, 160).astype(np.uint8), (size, size))
        image = cv2.multiply(image, light, scale=1 / 80)
    if rng.random() < 0.2:  # Defocus or motion blur.
        image = cv2.blur(image, rng.integers(1, 5, 2).tolist())
    families = [entry.family_index for entry in entries]
    return ProductScene(image, poses, canvas.extract_instances(), families)


def _sample_poses(
    assets: AssetPool, entry: _Entry, is_shelf: bool, rng: np.random.Generator
) -> list[Pose]:
    """Render a user's views: transparent, on white, or cropped from another image."""
    selector, poses = rng.random(), []
    for view_index, rotation_deg in entry.poses:
        view_rotation = int(rng.integers(8)) if rng.random() < 0.25 and not is_shelf else 0
        view = entry.product.views[view_index]
        if entry.product.is_wrapper:
            view = deform_view(entry.product, view_index, rng)
        length = VIEW_LENGTH_PX * min(1, rng.uniform(0.35, 2))
        jitter = rng.normal(0, 8) if view_rotation else 0
        view = warp_view(view, length, 45 * view_rotation + jitter, 0.4 * (selector > 0.7), rng)
        view = relight_foreground(view, 0.9 if selector > 0.7 else 0.35, rng)
        if selector > 0.7:
            view = flatten_view(view, sample_surface(assets, (96, 96), rng, 0.4))
        elif selector > 0.45:
            view = flatten_view(view, np.full((1, 1, 3), 255, np.uint8))
        poses.append(Pose(view, (int(rotation_deg) // 45 - view_rotation) % 8))
    return poses


def _sample_real_background(
    assets: AssetPool, size: int, view_count: int, rng: np.random.Generator
) -> tuple[Canvas, list[Pose]]:
    """Crop an image around one of its objects, which becomes target 0 and has no pasted edge."""
    source = assets.sample_image(rng)
    label = sample_item(source.object_labels, rng)
    image, labels, scale = crop_around_object(
        source, label, size, size * rng.uniform(0.1, 0.5), rng
    )
    canvas = Canvas(image)
    canvas.register_instance(
        0, labels == label, np.count_nonzero(source.labels == label) * scale**2
    )
    poses = []
    for _ in range(view_count):
        frame = source.sample_neighbor_frame(rng)
        frame = frame if label in frame.object_labels else source
        x, y, width, height = compute_mask_box(frame.labels == label)
        region = np.s_[y : y + height, x : x + width]
        alpha = (frame.labels[region] == label) | (rng.random() < 0.3)
        view = premultiply_alpha(frame.image[region], alpha.astype(np.uint8) * 255)
        view = deform_view(Product([view], 1.0), 0, rng)
        view = warp_view(view, VIEW_LENGTH_PX, rng.normal(0, 10), 1.0, rng)
        poses.append(Pose(relight_foreground(view, 0.9, rng), 0))
    return canvas, poses


def _render_specimen(
    entry: _Entry, pose_index: int, length: float, jitter: float, rng: np.random.Generator
) -> np.ndarray:
    """Render a product near one of its poses, from that viewpoint or an adjacent one."""
    view_index, rotation_deg = entry.poses[pose_index]
    view = deform_view(entry.product, view_index + sample_item([-1, 0, 0, 1], rng), rng)
    rotation_deg += rng.uniform(-24, 24) * jitter**2
    return warp_view(view, max(length, 12), rotation_deg, jitter, rng)


def _scatter_products(
    assets: AssetPool,
    canvas: Canvas,
    entries: list[_Entry],
    present: list[int],
    is_close_up: bool,
    rng: np.random.Generator,
) -> None:
    """Paste products and unrelated objects at random positions, where they occlude each other."""
    scale = min(len(canvas.image) / _REFERENCE_SIZE_PX, 1)
    length = scale * np.exp(rng.triangular(4.6, 5, 5.8) if is_close_up else rng.uniform(3.5, 4.8))
    indices: list[int | None] = [*rng.permutation(present).tolist()]
    if is_close_up:
        indices = indices[: rng.integers(2, 6)]
    else:
        indices += indices[: rng.integers(3)] + [None] * int(rng.integers(1, 14 - length // 13))
        rng.shuffle(indices)
    for index in indices:
        if index is not None:
            entry = entries[index]
        elif assets.multiview_objects and rng.random() < 0.7:
            entry = _Entry(
                Product([sample_item(sample_item(assets.multiview_objects, rng), rng)], 0), -1
            )
        else:
            entry = _Entry(sample_cutout(assets, rng)._replace(deformation=0), -1)
        entry.poses = entry.poses or [(0, rng.uniform(0, 360))]
        specimen_length = length * np.exp(rng.normal(0, 0.12 if is_close_up else 0.25))
        jitter = sample_item([0.3, 1, 1, 1], rng)
        specimen = _render_specimen(
            entry, int(rng.integers(len(entry.poses))), specimen_length, jitter, rng
        )
        strength = sample_item([0.3, 1, 1, 1.3], rng)
        canvas.paste_foreground(relight_foreground(specimen, strength, rng), index, rng)


def _fill_shelves(
    canvas: Canvas, entries: list[_Entry], present: list[int], rng: np.random.Generator
) -> None:
    """Paste rows of products, in runs of identical ones, with each family side by side."""
    size = len(canvas.image)
    cv2.convertScaleAbs(canvas.image, canvas.image, rng.uniform(0.1, 0.9))
    length = np.exp(rng.uniform(3.9, 5.35)) * min(size / _REFERENCE_SIZE_PX, 1)
    slope, edge_height = rng.normal(0, 0.05), int(length * rng.uniform(0.08, 0.25)) + 3
    edge_color, family_order = (
        rng.uniform(90, 250) + rng.uniform(-8, 5, 3),
        rng.random(len(entries)),
    )
    order = sorted(present, key=lambda index: family_order[entries[index].family_index])
    run_index, floor = 0, length * rng.uniform(0.4, 1.2)
    while floor < size + 0.6 * length:
        x = -length * rng.uniform(0, 0.5)
        while x < size:
            index, run_index = order[run_index % len(order)], run_index + 1
            run_length, spacing = length * rng.uniform(0.75, 1.05), rng.uniform(0.88, 1.08)
            jitter, pose_index = (
                rng.uniform(0.2, 0.75),
                int(rng.integers(len(entries[index].poses))),
            )
            specimen = _render_specimen(entries[index], pose_index, run_length, jitter, rng)
            for _ in range(sample_item([1, 1, 2, 2, 3, 4], rng)):
                if x >= size:
                    break
                if rng.random() < 0.5:
                    specimen = _render_specimen(entries[index], pose_index, run_length, jitter, rng)
                height, width = specimen.shape[:2]
                top = floor + slope * x - height * rng.uniform(0.85, 1.02)
                layer = relight_foreground(specimen, 1.0, rng)
                if rng.random() < 0.25:  # Another copy behind this one.
                    offset = rng.normal((-0.1, 0), 0.07) * (height, width)
                    behind = cv2.multiply(layer, (0.6, 0.6, 0.6, 1))
                    canvas.paste_instance(behind, np.add(offset, (top, x)).astype(int), None, rng)
                for level in range(int(np.clip(length // height, 1, 4))):  # Flat ones are stacked.
                    top_left = np.array([top - level * height, x], int)
                    canvas.paste_instance(layer, top_left, index, rng)
                x += max(width * spacing, 10)
            x += length * rng.uniform(0, 0.7) * (rng.random() < 0.15)
        _draw_shelf_edge(canvas, floor, slope, edge_height, edge_color, rng)
        floor += edge_height + length * rng.uniform(0.8, 1.3)


def _draw_shelf_edge(
    canvas: Canvas, y: float, slope: float, height: int, color: np.ndarray, rng: np.random.Generator
) -> None:
    size = len(canvas.image)
    layer = np.zeros((height + int(abs(slope) * size) + 2, size, 4), np.uint8)
    left, right = max(-slope * size, 0), max(slope * size, 0)
    corners = np.array([[0, left], [size, right], [size, right + height], [0, left + height]])
    cv2.fillConvexPoly(layer, corners.astype(np.int32), [*color.tolist(), 255])
    top = int(y - left)
    canvas.paste_instance(layer, np.array([top, 0]), None, rng)
    for x in rng.integers(size, size=rng.integers(4)):
        text, white = f"{rng.uniform(0, 9):.2f}", np.full((1, 1, 3), 240, np.uint8)
        tag = flatten_view(draw_text(text, (height, 2 * height), 0, np.zeros(3), None), white)
        canvas.paste_instance(tag, np.array([y + slope * x, x], int), None, rng)
