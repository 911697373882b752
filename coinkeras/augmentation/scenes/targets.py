"""Sample the design of a two-sided object of a named kind."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from coinkeras.augmentation.scenes import printed_designs, solid_designs
from coinkeras.augmentation.scenes.context import SceneContext
from coinkeras.augmentation.scenes.design import Design
from coinkeras.data.sampling import sample_item

_DESIGN_SAMPLERS: dict[str, Callable[[SceneContext, int], Design]] = {
    "coin": solid_designs.sample_coin_design,
    "card": printed_designs.sample_card_design,
    "book": printed_designs.sample_book_design,
    "sign": printed_designs.sample_sign_design,
    "note": printed_designs.sample_note_design,
    "board": solid_designs.sample_board_design,
    "key": solid_designs.sample_key_design,
    "food": solid_designs.sample_food_design,
    "textureless": solid_designs.sample_textureless_design,
    "cutout": printed_designs.sample_cutout_design,
    "postcard": printed_designs.sample_postcard_design,
}


def sample_design(context: SceneContext, kind: str, size: float) -> Design:
    """Sample a design of one kind.

    Args:
        context: The scene's assets, random generator and timing.
        kind: A key of `_DESIGN_SAMPLERS`.
        size: The target's approximate length in pixels, which sets the textures' resolution.

    Returns:
        The design.
    """
    design = _DESIGN_SAMPLERS[kind](context, int(np.clip(size * 1.3, 96, 320)))
    if context.sample_flag("bending", {"note": 0.85, "card": 0.25, "book": 0.15}.get(kind, 0)):
        x = np.linspace(-1, 1, 7)
        z = sample_item([x**2, x.clip(0) ** 2, 0.5 * x**3, 0.3 * np.sin(3 * x)], context.rng)
        half_width = design.alpha.shape[1] / max(design.alpha.shape) / 2
        profile = half_width * np.array([x, z * (0.6 if kind == "note" else 0.3)])
        return replace(design, bend_profile=profile, thickness=0.004)
    return design
