"""A sampled scene, which renders any region of any frame together with its ground truth."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from coinkeras.augmentation.scenes.canvas import Canvas, Lighting
from coinkeras.augmentation.scenes.layer import Layer, compute_pose, project_points
from coinkeras.augmentation.scenes.sensor import Sensor


@dataclass(frozen=True)
class RenderedFrame:
    """A region of one frame.

    Attributes:
        image: RGB uint8 [height, width, 3].
        alpha: uint8 [height, width], the target's visible pixels at mid-exposure.
        side_index: 0 if the obverse faces the camera, 1 if the reverse does.
        tilt_deg: From 0 (facing the camera) to 90 (edge-on).
    """

    image: np.ndarray
    alpha: np.ndarray
    side_index: int
    tilt_deg: float


@dataclass(frozen=True)
class Scene:
    """A clip of a flat two-sided target among other objects.

    Attributes:
        frame_size: (width, height) in pixels.
        tags: The sorted names of the options and nuisances drawn. A short clip may end before
            one of them takes effect.
        layers: From back to front.
        target: The member of `layers` that the ground truth describes.
    """

    frame_size: tuple[int, int]
    fps: float
    frame_count: int
    tags: tuple[str, ...]
    layers: tuple[Layer, ...]
    target: Layer
    lighting: Lighting
    sensor: Sensor

    def get_box(self, index: int) -> tuple[float, float, float, float]:
        """Return the box of the whole target, even if it is occluded or outside the frame.

        Args:
            index: The frame index.

        Returns:
            (x, y, w, h) in frame pixels.
        """
        pose = compute_pose(self.target.trajectory, index)
        points = project_points(pose.projection, self.target.body.compute_vertices(pose.bend))
        (left, top), (right, bottom) = points.min(axis=0).tolist(), points.max(axis=0).tolist()
        return left, top, right - left, bottom - top

    def get_corners(self, index: int) -> np.ndarray:
        """Return the corners of the visible side's texture rectangle, even if they are hidden.

        Args:
            index: The frame index.

        Returns:
            [4, 2], (x, y) in frame pixels, clockwise from that side's top left. The body is taken
            as unbent.
        """
        body, pose = self.target.body, compute_pose(self.target.trajectory, index)
        x, y = np.multiply(body.extent, (1 - body.bevel) / 2)
        z = -body.thickness / 2
        if pose.rotation[2, 2] < 0:
            x, z = -x, -z
        corners = np.array([[-x, -y, z], [x, -y, z], [x, y, z], [-x, y, z]])
        return project_points(pose.projection, corners)

    def render_frame(
        self, index: int, region: Sequence[float] | None = None, size: Sequence[int] | None = None
    ) -> RenderedFrame:
        """Render a region of a frame. The result depends on the arguments only.

        Args:
            index: The frame, from 0 to `frame_count` - 1.
            region: (x, y, w, h) in frame pixels, where pixel i covers [i, i + 1). Parts outside
                the frame are black. Defaults to the whole frame.
            size: The output's (width, height). Defaults to that of `region`.

        Returns:
            The image and its ground truth.
        """
        x, y, width, height = map(float, (0, 0, *self.frame_size) if region is None else region)
        if size is None:
            size = math.ceil(width), math.ceil(height)
        output_size = int(size[0]), int(size[1])
        # The canvas never exceeds the frame's resolution, so an enlarged crop is blurry.
        canvas_size = min(output_size[0], math.ceil(width)), min(output_size[1], math.ceil(height))
        x_scale, y_scale = canvas_size[0] / width, canvas_size[1] / height
        left, top = max(round(-x * x_scale), 0), max(round(-y * y_scale), 0)
        right = min(round((self.frame_size[0] - x) * x_scale), canvas_size[0])
        bottom = min(round((self.frame_size[1] - y) * y_scale), canvas_size[1])
        image = np.zeros((canvas_size[1], canvas_size[0], 3), np.uint8)
        alpha = np.zeros(image.shape[:2], np.uint8)
        if left < right and top < bottom:
            view = np.diag([x_scale, y_scale, 1])
            view[:2, 2] = -x * x_scale - left, -y * y_scale - top
            canvas = Canvas(view, (right - left, bottom - top), index, self.lighting)
            for layer in self.layers:
                canvas.draw_layer(layer, layer is self.target)
            image[top:bottom, left:right] = self.sensor.capture_image(canvas.image, view, index)
            alpha[top:bottom, left:right] = canvas.alpha
        facing = compute_pose(self.target.trajectory, index).rotation.item(2, 2)
        return RenderedFrame(
            image=cv2.resize(image, output_size),
            alpha=cv2.resize(alpha, output_size),
            side_index=int(facing < 0),
            tilt_deg=math.degrees(math.acos(min(abs(facing), 1))),
        )
