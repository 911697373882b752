"""Designs of objects made of metal, wood, dough or plastic."""

import cv2
import numpy as np

from coinkeras.augmentation.scenes import materials, outlines
from coinkeras.augmentation.scenes.body import Part
from coinkeras.augmentation.scenes.context import SceneContext
from coinkeras.augmentation.scenes.design import Design, fit_cutout, sample_shape
from coinkeras.data.sampling import sample_item

_METALS = np.array([(200, 200, 205), (215, 175, 95), (195, 120, 80), (120, 115, 110)])
_WOOD = np.array([205, 165, 115])


def sample_coin_design(context: SceneContext, length: int) -> Design:
    """Sample a coin with both sides of a real one, in a random metal.

    Args:
        context: The scene's assets, random generator and timing.
        length: The texture's longer edge in pixels.

    Returns:
        The design.
    """
    rng, shape = context.rng, (length, length)
    metal = sample_item(list(_METALS), rng) * rng.uniform(0.7, 1.1)
    relief, recoloring = rng.uniform(12, 48), rng.random() ** 0.5

    def draw_side(cutout: np.ndarray) -> np.ndarray:
        side_image = fit_cutout(cutout, shape, length // 60 + 1)
        mean, deviation = (values[:, 0] for values in cv2.meanStdDev(side_image))
        contrast = min(relief / max(deviation.mean(), 1), 2)
        offset = mean + recoloring * (metal - mean) - contrast * mean
        return cv2.transform(side_image, np.column_stack([np.eye(3) * contrast, offset]))

    def draw_sides() -> tuple[np.ndarray, np.ndarray]:
        first, second = sample_item(context.assets.coins, rng)
        return draw_side(first), draw_side(second)

    alpha = outlines.draw_rounded_rectangle(shape, 1)
    return Design(alpha, draw_sides, rng.uniform(0.04, 0.11), rng.uniform(0.4, 1))


def sample_board_design(context: SceneContext, length: int) -> Design:
    """Sample a long thin board, usually with wheels.

    Args:
        context: The scene's assets, random generator and timing.
        length: The texture's longer edge in pixels.

    Returns:
        The design.
    """
    rng, shape = context.rng, sample_shape(context, length, 0.2, 0.33)

    def draw_sides() -> tuple[np.ndarray, np.ndarray]:
        is_dark = rng.random() < 0.7
        color = rng.uniform(20, 85) * rng.uniform(0.9, 1, 3) if is_dark else _WOOD * rng.random()
        top = materials.draw_noise_texture(shape, color, 0.08, rng)
        paper = _WOOD * rng.uniform(0.5, 1) if rng.random() < 0.4 else materials.sample_color(rng)
        return top, materials.draw_print(shape, context, paper)

    half_width = shape[0] / length / 2
    parts = _build_wheels(half_width, rng) if context.sample_flag("attached_parts", 0.75) else ()
    tip_height = rng.uniform(0, 0.06)
    profile = np.array([[-0.5, -0.33, 0.33, 0.5], [-tip_height, 0, 0, -tip_height]])
    alpha = outlines.draw_rounded_rectangle(shape, 1 if parts else rng.random())
    rim_color = _WOOD * rng.uniform(0.3, 1.1)
    return Design(alpha, draw_sides, rng.uniform(0.012, 0.025), 0.15, rim_color, 0, profile, parts)


def _build_wheels(half_width: float, rng: np.random.Generator) -> tuple[Part, ...]:
    angles = np.linspace(0, 2 * np.pi, 10, endpoint=False)
    circle = np.column_stack([np.cos(angles), np.zeros(10), np.sin(angles)])
    radius, wheelbase = rng.uniform(0.028, 0.042), rng.uniform(0.24, 0.31)
    color = rng.uniform(170, 250, 1).repeat(3) if rng.random() < 0.6 else rng.uniform(20, 255, 3)

    def build_cylinder(x: float, y0: float, y1: float, z: float, radius: float) -> np.ndarray:
        return np.concatenate([circle * radius + (x, y0, z), circle * radius + (x, y1, z)])

    parts = []
    for x in (-wheelbase, wheelbase):
        parts.append(Part(build_cylinder(x, -0.03, 0.03, 0.035, 0.03), (120, 120, 125)))
        parts.append(Part(build_cylinder(x, -half_width, half_width, 0.07, 0.012), (170,) * 3))
        for y in (-half_width, half_width):
            parts.append(Part(build_cylinder(x, y, 0.65 * y, 0.07, radius), tuple(color.tolist())))
    return tuple(parts)


def sample_key_design(context: SceneContext, length: int) -> Design:
    """Sample a key, a paddle or a ring.

    Args:
        context: The scene's assets, random generator and timing.
        length: The texture's longer edge in pixels.

    Returns:
        The design.
    """
    rng = context.rng
    if rng.random() < 0.4:
        shape = length, length
        alpha = outlines.cut_hole(outlines.draw_rounded_rectangle(shape, 1), rng.uniform(0.15, 0.7))
    else:
        shape = sample_shape(context, length, 0.35, 0.6)
        alpha = outlines.draw_key(shape, rng)
    color = sample_item(list(_METALS), rng) if rng.random() < 0.7 else materials.sample_color(rng)

    def draw_sides() -> tuple[np.ndarray, np.ndarray]:
        blank = materials.draw_noise_texture(shape, color, 0.06, rng, 4)
        engraving = materials.draw_print(shape, context, color)
        return cv2.addWeighted(blank, 0.75, engraving, 0.25, 0), blank

    return Design(alpha, draw_sides, rng.uniform(0.02, 0.07), rng.uniform(0.3, 1))


def sample_food_design(context: SceneContext, length: int) -> Design:
    """Sample a thick irregular disc, such as a pastry.

    Args:
        context: The scene's assets, random generator and timing.
        length: The texture's longer edge in pixels.

    Returns:
        The design.
    """
    rng, shape = context.rng, sample_shape(context, length, 0.7, 1)
    color = np.array([235, 185, 110]) ** rng.uniform(0.95, 1.02, 3)
    color = color if rng.random() < 0.7 else materials.sample_color(rng)
    alpha = outlines.draw_blob(shape, rng.uniform(0.01, 0.08), rng)
    if rng.random() < 0.2:
        outlines.cut_hole(alpha, rng.uniform(0.1, 0.35))
    # The blurred outline serves as the height of a dome, which is darker toward its edge.
    dome = cv2.blur(alpha, (length // 4,) * 2, borderType=cv2.BORDER_CONSTANT)
    relief = cv2.cvtColor(cv2.convertScaleAbs(dome, alpha=0.25, beta=140), cv2.COLOR_GRAY2RGB)

    def draw_side() -> np.ndarray:
        darkened_color = 255 * (color / 255) ** rng.uniform(0.7, 2.2) * rng.uniform(0.7, 1)
        crust = materials.draw_noise_texture(shape, darkened_color, rng.uniform(0.06, 0.2), rng)
        weight = rng.uniform(0, 0.35)
        detail = materials.draw_image_patch(shape, context)
        return cv2.multiply(
            cv2.addWeighted(crust, 1 - weight, detail, weight, 0), relief, scale=1 / 200
        )

    thickness, bevel = rng.uniform(0.08, 0.33), rng.uniform(0.06, 0.18)
    return Design(alpha, lambda: (draw_side(), draw_side()), thickness, 0.2, bevel=bevel)


def sample_textureless_design(context: SceneContext, length: int) -> Design:
    """Sample a textureless object.

    Args:
        context: The scene's assets, random generator and timing.
        length: The texture's longer edge in pixels.

    Returns:
        The design.
    """
    rng, shape = context.rng, sample_shape(context, length, 0.25, 1)
    alpha = outlines.draw_rounded_rectangle(shape, rng.random() ** 2)
    if rng.random() < 0.3:
        alpha = outlines.draw_blob(shape, rng.uniform(0, 0.2), rng)
    front = materials.sample_color(rng)
    back = front * rng.uniform(0.6, 1) if rng.random() < 0.4 else materials.sample_color(rng)

    def draw_sides() -> tuple[np.ndarray, np.ndarray]:
        first, second = (
            materials.draw_noise_texture(shape, color, 0.02, rng) for color in (front, back)
        )
        return first, second

    return Design(alpha, draw_sides, context.sample_log_uniform(0.01, 0.25), rng.uniform(0, 0.7))
