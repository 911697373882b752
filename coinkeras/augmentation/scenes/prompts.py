"""Choose the frames of a scene on which a tracker is prompted."""

from dataclasses import dataclass, replace

import numpy as np

from coinkeras.augmentation.scenes.scene import Scene

_CROP_SIZE = (64, 64)
_MIN_VISIBLE_PIXELS = 100
_STYLE_PROBABILITIES = {
    "early_prompt": 0.45,
    "late_prompt": 0.2,
    "tilted_prompt": 0.17,
    "hidden_prompt": 0.18,
}


@dataclass(frozen=True)
class Prompts:
    """The prompted frames of a scene.

    Attributes:
        frame_indices: The obverse's frame, then the reverse's if a frame shows it recognizably.
        style: How the obverse's frame was chosen, such as "late_prompt".
    """

    frame_indices: tuple[int, ...]
    style: str


def sample_prompts(scene: Scene, rng: np.random.Generator) -> Prompts | None:
    """Choose one frame per side: the first clear one, or a late, tilted or partly hidden one.

    Args:
        scene: The scene.
        rng: Chooses the style, which is "early_prompt" if no frame suits the chosen one.

    Returns:
        The prompts, or None if no frame shows the obverse clearly.
    """
    indices = np.arange(scene.frame_count)
    rows = [_measure_visibility(scene, index) for index in range(scene.frame_count)]
    side_index, tilt_deg, fraction, pixel_count = np.array(rows).T
    is_usable = (tilt_deg < 75) & (fraction > 0.4) & (pixel_count >= _MIN_VISIBLE_PIXELS)
    is_frontal_and_visible = is_usable & (tilt_deg < 60) & (fraction > 0.7)
    if not (is_frontal_and_visible & (side_index == 0)).any():
        return None
    candidates = {
        "early_prompt": is_frontal_and_visible,
        "late_prompt": is_frontal_and_visible & (indices > 0.4 * scene.frame_count),
        "tilted_prompt": is_usable & (tilt_deg > 55) & (fraction > 0.7),
        "hidden_prompt": is_usable & (tilt_deg < 60) & (fraction < 0.75),
    }
    style = str(rng.choice(list(_STYLE_PROBABILITIES), p=list(_STYLE_PROBABILITIES.values())))
    if not (candidates[style] & (side_index == 0)).any():
        style = "early_prompt"
    frame_indices = []
    for side in (0, 1):
        for is_candidate in (candidates[style], is_frontal_and_visible, is_usable):
            if (matches := indices[is_candidate & (side_index == side)]).size:
                index = matches[0] if style == "early_prompt" else rng.choice(matches)
                frame_indices.append(int(index))
                break
    return Prompts(tuple(frame_indices), style)


def _measure_visibility(scene: Scene, index: int) -> tuple[int, float, float, float]:
    """Return the side index, the tilt, and the visible fraction and pixel count of the target."""
    x, y, width, height = scene.get_box(index)
    region = x - 1, y - 1, width + 2, height + 2
    frame = scene.render_frame(index, region, _CROP_SIZE)
    # The whole area is that of the target alone, moved into a frame that cannot cut it.
    path = scene.target.trajectory
    isolated_layer = replace(
        scene.target, trajectory=path._replace(center=path.center - complex(*region[:2]))
    )
    isolated = replace(
        scene,
        layers=(isolated_layer,),
        target=isolated_layer,
        frame_size=(int(width + 3), int(height + 3)),
    )
    whole_area = isolated.render_frame(index, (0, 0, *region[2:]), _CROP_SIZE).alpha.mean()
    area = frame.alpha.mean()
    pixel_count = area / 255 * region[2] * region[3]
    return frame.side_index, frame.tilt_deg, area / max(whole_area, 1), pixel_count
