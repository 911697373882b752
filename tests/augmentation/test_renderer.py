import numpy as np
import pytest

from coinkeras.augmentation.rendering.planar_objects import PlanarObject
from coinkeras.augmentation.rendering.pose import Pose
from coinkeras.augmentation.rendering.renderer import Lighting, draw_object


@pytest.mark.parametrize("axis", [0, 33, 90])
def test_a_thin_object_at_exactly_90_degrees_of_tilt_is_invisible(axis):
    texture, background = np.full((60, 80, 4), 255, np.uint8), np.zeros((160, 200, 3), np.uint8)
    pose = Pose(x=100, y=80, scale=1, spin=20, tilt=90, axis=axis, distance=300)
    image, alpha = draw_object(background, PlanarObject(texture, texture), pose, pose, Lighting())
    assert not alpha.any()
    assert not image.any()
