"""A family of two-sided objects, and the construction of its members."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from coinkeras.augmentation.compositing import premultiply_alpha
from coinkeras.augmentation.scenes import materials
from coinkeras.augmentation.scenes.body import Body, Part, Texture
from coinkeras.augmentation.scenes.context import SceneContext


@dataclass(frozen=True)
class Design:
    """A family of objects with one outline. The other attributes are those of `Body`.

    Attributes:
        alpha: uint8 [H, W], the outline.
        draw_sides: Returns the RGB obverse and reverse of a new member, each seen from outside.
        rim_color: RGB, or None to continue the obverse's texture.
    """

    alpha: np.ndarray
    draw_sides: Callable[[], tuple[np.ndarray, np.ndarray]]
    thickness: float
    gloss: float
    rim_color: np.ndarray | None = None
    bevel: float = 0.0
    bend_profile: np.ndarray | None = None
    parts: tuple[Part, ...] = ()


def build_body(context: SceneContext, design: Design) -> Body:
    """Build a new member of a design.

    Args:
        context: The scene's assets, random generator and timing.
        design: The family of objects.

    Returns:
        The body. Its sides are equal if the scene has the tag "equal_sides".
    """
    obverse, reverse = design.draw_sides()
    if context.rng.random() < 0.3 and not design.parts:
        obverse, reverse = reverse, obverse
    reverse = obverse if "equal_sides" in context.tags else reverse
    height, width = design.alpha.shape
    if context.rng.random() < 0.3:  # As soft as an enlarged background.
        sigma = context.rng.uniform(0.7, 1.6)
        obverse, reverse = (
            cv2.GaussianBlur(side_image, (7, 7), sigma) for side_image in (obverse, reverse)
        )
    rim = cv2.resize(obverse[height // 4 : -height // 4, width // 4 : -width // 4], (48, 48))
    if design.rim_color is not None:
        rim = materials.draw_noise_texture((48, 48), design.rim_color, 0.05, context.rng)
    return Body(
        obverse=Texture(premultiply_alpha(obverse, design.alpha)),
        reverse=Texture(premultiply_alpha(cv2.flip(reverse, 1), design.alpha)),
        thickness=design.thickness,
        rim=Texture(rim),
        bevel=design.bevel,
        bend_profile=design.bend_profile,
        parts=design.parts,
        gloss=design.gloss,
    )


def sample_shape(
    context: SceneContext,
    length: int,
    min_aspect: float,
    max_aspect: float,
    portrait_probability: float = 0,
) -> materials.Shape:
    """Sample a texture's shape.

    Args:
        context: The scene's assets, random generator and timing.
        length: The texture's longer edge in pixels.
        min_aspect: The minimum ratio of the shorter edge to the longer.
        max_aspect: Its maximum.
        portrait_probability: The probability that the height is the longer edge.

    Returns:
        (height, width) in pixels.
    """
    short = int(length * context.rng.uniform(min_aspect, max_aspect))
    return (length, short) if context.rng.random() < portrait_probability else (short, length)


def fit_cutout(cutout: np.ndarray, shape: materials.Shape, margin: int = 0) -> np.ndarray:
    """Resize a cutout, and fill its transparent pixels with its mean color.

    Args:
        cutout: Premultiplied RGBA uint8 [H, W, 4].
        shape: (height, width) in pixels.
        margin: Pixels of the resized cutout to remove at each edge.

    Returns:
        RGB uint8 [height, width, 3].
    """
    cutout = cv2.resize(cutout, (shape[1] + 2 * margin, shape[0] + 2 * margin))
    cutout = cutout[margin : margin + shape[0], margin : margin + shape[1]]
    mean = np.array(cv2.mean(cutout))
    fill = mean[:3] / max(mean[3], 1)
    return cv2.transform(cutout, np.column_stack([np.eye(3), -fill, 255 * fill]))
