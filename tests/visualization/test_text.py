import numpy as np
import pytest

from coinkeras.visualization.text import draw_label


def render_text(text):
    image = np.zeros((40, 60, 3), np.uint8)
    draw_label(image, text, (0, 0), (255, 255, 255), 20)
    return image


@pytest.mark.parametrize("characters", ["üß", "łğ", "Жї", "硬币", "コイ", "동전"])
def test_each_character_has_its_own_glyph(characters):
    """A font without a glyph draws the same placeholder as for an unassigned code point."""
    images = [render_text(character).tobytes() for character in (*characters, "\u0378", "")]
    assert len(set(images)) == len(images)


def test_a_label_that_is_larger_than_the_image_is_cut():
    assert render_text("W" * 300)[:28].mean() > 100
