"""Rendered planar objects with known poses, for the tests of the tracker and its stages."""

import cv2
import numpy as np
import tensorflow as tf

from coinkeras.augmentation.compositing import premultiply_alpha
from coinkeras.augmentation.rendering.clips import draw_clip
from coinkeras.augmentation.rendering.planar_objects import PlanarObject, draw_disc
from coinkeras.augmentation.rendering.pose import Pose
from coinkeras.augmentation.rendering.renderer import Lighting, draw_object
from coinkeras.augmentation.sample_augmenter import MaskedImage
from coinkeras.tracking.core.constants import POSE_CROP_SIZE
from coinkeras.tracking.core.prompt import MaskPrompt, crop_prompt
from coinkeras.tracking.pose.side_templates import build_side_templates


def draw_noise(seed, shape, cell_count, low, high):
    """Draw smooth RGB noise between two colors."""
    noise = np.random.default_rng(seed).uniform(low, high, (cell_count, cell_count, 3))
    return cv2.resize(noise.astype(np.uint8), shape[::-1], interpolation=cv2.INTER_CUBIC)


BACKGROUND = draw_noise(0, (300, 480), 20, (20, 60, 60), (90, 150, 170))
RING_MASK = cv2.circle(draw_disc(), (80, 80), 24, 0, -1)


def create_ring(seed, mask=RING_MASK):
    """Create an object with two different textures in one range of colors."""
    textures = (draw_noise(seed + i, mask.shape, 9, (120, 30, 0), (255, 230, 120)) for i in (0, 1))
    return PlanarObject(*(premultiply_alpha(texture, mask) for texture in textures))


def create_pose(x, tilt=10.0):
    return Pose(x, 150, 0.6, x / 3, tilt, 20, 800)


def render_frames(poses, background=BACKGROUND):
    """Render (image, labels) of the ring in each pose."""
    frames = draw_clip(lambda _: background, create_ring(1), poses, Lighting(exposure=0))
    return [frame[:2] for frame in frames]


def compute_iou(mask, labels):
    return ((mask > 0) & (labels > 0)).sum() / ((mask > 0) | (labels > 0)).sum()


def draw_gray_texture(seed, mask):
    noise = np.random.default_rng(seed).integers(0, 256, (8, 8, 1), np.uint8).repeat(3, -1)
    texture = cv2.resize(noise, mask.shape[::-1], interpolation=cv2.INTER_CUBIC)
    return premultiply_alpha(texture, mask)


def render_prompt(planar_object, tilt, spin=0, axis=30):
    """Render the object on gray, with its true mask and side."""
    pose = Pose(150, 150, 0.9, spin, tilt, axis, 1500)
    background = np.full((300, 300, 3), 90, np.uint8)
    image, alpha = draw_object(background, planar_object, pose, pose, Lighting())
    return MaskedImage(image, alpha > 127, 1 if pose.shows_obverse else 2)


def convert_to_prompt(image):
    """Convert a `MaskedImage` to tensors."""
    return MaskPrompt(*map(tf.constant, (image.image, image.mask, int(image.side_label) - 1)))


def build_obverse_templates(image):
    crop = crop_prompt(convert_to_prompt(image), POSE_CROP_SIZE)
    return build_side_templates(tf.stack([crop, crop]), tf.constant(False))


def align_prompt(aligner, sides, image):
    return aligner.align_templates(crop_prompt(convert_to_prompt(image), POSE_CROP_SIZE), sides)
