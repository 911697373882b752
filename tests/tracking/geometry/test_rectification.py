import pickle

import cv2
import numpy as np
import pytest

from coinkeras.tracking.geometry.rectification import RectifiedImageComposer
from tests.tracking.geometry.drawn_cards import (
    CARD_HEIGHT,
    CARD_WIDTH,
    UNIT_SQUARE,
    draw_card,
    draw_finger,
    draw_texture,
    project_card,
)

TEXTURE = draw_texture(0)


def add_frame(composer, frame, corners, tilt_deg=20.0):
    composer.add_frame(*frame, cv2.getPerspectiveTransform(UNIT_SQUARE, corners), tilt_deg)


def measure_errors(rgba):
    resized = cv2.resize(rgba[..., :3], (CARD_WIDTH, CARD_HEIGHT), interpolation=cv2.INTER_CUBIC)
    return cv2.absdiff(resized, TEXTURE).mean(-1)[3:-3, 3:-3]


@pytest.mark.parametrize("focal_length", [250, 400, 900])
def test_tilted_views_give_the_true_aspect_ratio(focal_length):
    composer = RectifiedImageComposer()
    for rotation in [(0.8, 0.2, 0.1), (0.7, -0.3, 0), (0.9, 0.4, -0.2)]:
        corners = project_card(rotation, (10, -5), focal_length)
        add_frame(composer, draw_card(TEXTURE, corners), corners, 45.0)
    height, width, _ = composer.compose_image().shape
    assert width / height == pytest.approx(CARD_WIDTH / CARD_HEIGHT, rel=0.02)


def test_fingers_glare_blur_and_another_side_leave_no_trace():
    composer, rng = RectifiedImageComposer(), np.random.default_rng(0)
    y, x = np.mgrid[:240, :320]
    for index in range(24):
        corners = project_card(rng.uniform(-0.25, 0.25, 3))
        image, mask = draw_card(draw_texture(1) if index in (0, 1, 2, 14) else TEXTURE, corners)
        finger_center, glare_center = rng.dirichlet([0.7] * 4, 2) @ corners
        glare = 150 * np.exp(-((x - glare_center[0]) ** 2 + (y - glare_center[1]) ** 2) / 300)
        image = (image + glare[..., None]).clip(0, 255).astype(np.uint8)
        image, visible_mask = draw_finger(image, mask, finger_center, 15)
        if index % 2:
            image = cv2.GaussianBlur(image, (0, 0), 2.5)
        add_frame(composer, (image, visible_mask if index % 4 else mask), corners)
    rgba = composer.compose_image()
    assert rgba[3:-3, 3:-3, 3].all()
    errors = measure_errors(rgba)
    assert errors.mean() < 3
    assert cv2.blur(errors, (7, 7)).max() < 12


def test_a_disc_is_round_and_its_surroundings_are_transparent():
    y, x = np.mgrid[-1:1:120j, -1:1:180j]
    composer, corners = RectifiedImageComposer(), project_card((0.9, 0, 0))
    add_frame(composer, draw_card(TEXTURE, corners, np.uint8(255 * (np.hypot(x, y) < 1))), corners)
    alpha = composer.compose_image()[..., 3]
    assert alpha.shape[0] == alpha.shape[1]
    assert (alpha > 0).mean() == pytest.approx(np.pi / 4, abs=0.02)


def test_memory_does_not_grow_with_the_video():
    composer, corners = RectifiedImageComposer(), project_card((0.1, 0.2, 0))
    frame, sizes = draw_card(TEXTURE, corners), []
    for frame_count in (128, 512):
        for _ in range(frame_count):
            add_frame(composer, frame, corners)
        sizes.append(len(pickle.dumps(composer)))
    assert sizes[1] <= sizes[0]


def test_there_is_no_image_without_a_visible_face():
    composer, corners = RectifiedImageComposer(), project_card((0, 0, 0))
    assert composer.compose_image() is None
    image, mask = draw_card(TEXTURE, corners)
    add_frame(composer, (image, np.zeros_like(mask)), corners)
    assert composer.compose_image() is None
