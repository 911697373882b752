"""Designs of objects with printed sides."""

import cv2
import numpy as np

from coinkeras.augmentation.scenes import materials, outlines
from coinkeras.augmentation.scenes.context import SceneContext
from coinkeras.augmentation.scenes.design import Design, fit_cutout, sample_shape
from coinkeras.data.sampling import sample_item


def sample_card_design(context: SceneContext, length: int) -> Design:
    """Sample a playing card with a procedural back.

    Args:
        context: The scene's assets, random generator and timing.
        length: The texture's longer edge in pixels.

    Returns:
        The design.
    """
    rng, shape = context.rng, sample_shape(context, length, 0.64, 0.73, portrait_probability=1)
    paper = rng.uniform(205, 250) * rng.uniform(0.93, 1, 3)
    draw_back = materials.draw_pattern if rng.random() < 0.7 else materials.draw_print
    back = draw_back(shape, context, materials.sample_color(rng) * 0.8)
    if rng.random() < 0.75:
        materials.draw_border(back, paper, rng.uniform(0.04, 0.09))

    def draw_sides() -> tuple[np.ndarray, np.ndarray]:
        side_image = fit_cutout(sample_item(context.assets.cards, rng), shape, 1)
        return cv2.transform(side_image, np.diag(paper / 255)), back

    alpha = outlines.draw_rounded_rectangle(shape, 0.13)
    return Design(alpha, draw_sides, 0.005, rng.uniform(0, 0.5), paper)


def sample_postcard_design(context: SceneContext, length: int) -> Design:
    """Sample a rigid card with an image on one side and print on the other.

    Unlike a playing card it has no rotational symmetry, so the order of its corners is observable.

    Args:
        context: The scene's assets, random generator and timing.
        length: The texture's longer edge in pixels.

    Returns:
        The design.
    """
    rng, shape = context.rng, sample_shape(context, length, 0.55, 0.8, portrait_probability=0.5)

    def draw_sides() -> tuple[np.ndarray, np.ndarray]:
        back = materials.draw_print(shape, context, materials.sample_color(rng))
        return materials.draw_image_patch(shape, context), back

    alpha = outlines.draw_rounded_rectangle(shape, sample_item([0, 0.13], rng))
    return Design(alpha, draw_sides, 0.005, rng.uniform(0, 0.5))


def sample_book_design(context: SceneContext, length: int) -> Design:
    """Sample a book or a box with printed covers.

    Args:
        context: The scene's assets, random generator and timing.
        length: The texture's longer edge in pixels.

    Returns:
        The design.
    """
    rng, shape = context.rng, sample_shape(context, length, 0.55, 0.9, portrait_probability=0.7)

    def draw_sides() -> tuple[np.ndarray, np.ndarray]:
        paper = materials.sample_color(rng)
        back_paper = paper if rng.random() < 0.6 else materials.sample_color(rng)
        back = materials.draw_print(shape, context, back_paper)
        if rng.random() < 0.3:
            return materials.draw_image_patch(shape, context), back
        return materials.draw_print(shape, context, paper), back

    alpha = outlines.draw_rounded_rectangle(shape, sample_item([0, 0, 0, 0.2], rng))
    pages = rng.uniform(170, 255) * np.array([1, 0.97, 0.9]) if rng.random() < 0.65 else None
    thickness = context.sample_log_uniform(0.02, 0.22)
    return Design(alpha, draw_sides, thickness, rng.uniform(0, 0.6), pages)


def sample_sign_design(context: SceneContext, length: int) -> Design:
    """Sample a sign with a printed front and an unprinted back.

    Args:
        context: The scene's assets, random generator and timing.
        length: The texture's longer edge in pixels.

    Returns:
        The design.
    """
    rng, shape = context.rng, sample_shape(context, length, 0.4, 1, portrait_probability=0.4)
    frame_color, border = materials.sample_color(rng), rng.uniform(0, 0.1)

    def draw_sides() -> tuple[np.ndarray, np.ndarray]:
        front = materials.draw_print(shape, context, materials.sample_color(rng))
        back = materials.draw_table(shape, context, materials.sample_color(rng))
        return materials.draw_border(front, frame_color, border), back

    alpha = outlines.draw_rounded_rectangle(shape, sample_item([0, 0, 0.15, 1], rng))
    if rng.random() < 0.15:
        alpha = outlines.draw_polygon(shape, rng)
    return Design(alpha, draw_sides, rng.uniform(0.01, 0.07), rng.uniform(0, 0.6), frame_color)


def sample_note_design(context: SceneContext, length: int) -> Design:
    """Sample a banknote or a page.

    Args:
        context: The scene's assets, random generator and timing.
        length: The texture's longer edge in pixels.

    Returns:
        The design.
    """
    rng, shape = context.rng, sample_shape(context, length, 0.42, 0.75)
    paper, fading = 255 - rng.uniform(10, 110) * rng.uniform(0.4, 1, 3), rng.uniform(0.1, 0.6)

    def draw_side() -> np.ndarray:
        ornament = materials.draw_pattern(shape, context, paper * 0.7)
        ink = materials.draw_print(shape, context, paper)
        return cv2.addWeighted(ink, 1 - fading, ornament, fading, 0)

    alpha = outlines.draw_rounded_rectangle(shape, 0)
    return Design(alpha, lambda: (draw_side(), draw_side()), 0.003, 0.1, paper)


def sample_cutout_design(context: SceneContext, length: int) -> Design:
    """Sample a flat object with the outline and the front of any cutout.

    Args:
        context: The scene's assets, random generator and timing.
        length: The texture's longer edge in pixels.

    Returns:
        The design.
    """
    rng, assets = context.rng, context.assets
    cutout = sample_item(
        sample_item([pool for pool in (assets.objects, assets.instances) if pool], rng), rng
    )
    height, width = (max(edge * length // max(cutout.shape[:2]), 8) for edge in cutout.shape[:2])
    alpha = cv2.resize(cutout[..., 3], (width, height))
    front = fit_cutout(cutout, (height, width))

    def draw_sides() -> tuple[np.ndarray, np.ndarray]:
        back = materials.draw_image_patch((height, width), context)
        tinted = cv2.transform(front, np.diag(rng.uniform(0.85, 1.1, 3)))
        return tinted, cv2.addWeighted(cv2.flip(front, 1), 0.5, back, 0.5, 0)

    return Design(alpha, draw_sides, 0.006, 0.1)
