"""Draw one body at one pose into a premultiplied RGBA patch."""

import itertools
import math

import cv2
import numpy as np

from coinkeras.augmentation.compositing import warp_image
from coinkeras.augmentation.scenes.body import Body, Part, Texture
from coinkeras.augmentation.scenes.layer import Pose, project_points

_SUBPIXEL_BITS = 4
# OpenCV puts integer coordinates at pixel centers; scenes put them at pixel corners.
_TO_OPENCV = np.array([[1, 0, -0.5], [0, 1, -0.5], [0, 0, 1]])


def rasterize_body(body: Body, pose: Pose, view: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Draw the rim, the parts and the visible side of `body`.

    Args:
        body: What to draw.
        pose: Its pose in the frame.
        view: 3×3 affine, from frame pixels to patch pixels.
        size: The patch's (width, height).

    Returns:
        Premultiplied RGBA uint8 [height, width, 4].
    """
    projection = _TO_OPENCV @ view @ pose.projection
    pixel_size = pose.size * math.sqrt(abs(view[0, 0] * view[1, 1]))
    facing = abs(pose.rotation[2, 2])
    rim_width = body.thickness * pixel_size * math.sqrt(max(1 - facing**2, 0))
    has_rim = bool(body.thickness) and (rim_width > 0.7 or facing < 0.15 or body.bevel > 0)
    scale = pixel_size * max(facing, 0.2) ** 0.5 / max(body.obverse.image.shape[:2])
    if not (has_rim or body.parts) and body.bend_profile is None:
        return _warp_strip(body, pose, projection, scale, (-0.5, 0.5, 0, 0), size)
    patch = np.zeros((size[1], size[0], 4), np.uint8)
    if has_rim:
        patch = _draw_rim(patch, body, pose, projection, pixel_size)
    has_near_parts = bool(body.parts) and body.parts[0].points[0, 2] * pose.camera_position[2] > 0
    if body.parts and not has_near_parts:
        far_parts = np.zeros_like(patch)
        _draw_parts(far_parts, body.parts, pose, projection)
        patch = composite_patch(far_parts, patch)
    _draw_side(patch, body, pose, projection, scale)
    if has_near_parts:
        _draw_parts(patch, body.parts, pose, projection)
    return patch


def composite_patch(
    canvas: np.ndarray, patch: np.ndarray, gain: float = 1.0, opacity: float = 1.0
) -> np.ndarray:
    """Blend a patch over the canvas in place.

    Args:
        canvas: uint8 [H, W, 4].
        patch: Premultiplied RGBA uint8 [H, W, 4].
        gain: The factor on the patch's brightness.
        opacity: The factor on its alpha.

    Returns:
        `canvas`.
    """
    transparency = cv2.convertScaleAbs(cv2.extractChannel(patch, 3), alpha=-opacity, beta=255)
    behind = cv2.multiply(canvas, cv2.merge([transparency] * 4), scale=1 / 255)
    canvas[:] = cv2.addWeighted(behind, 1, patch, gain * opacity, 0)
    return canvas


def warp_texture(
    image: np.ndarray,
    extent: tuple[float, float],
    homography: np.ndarray,
    size: tuple[int, int],
    border: int = cv2.BORDER_CONSTANT,
) -> np.ndarray:
    """Warp an image that covers a rectangle centered on the origin of a plane.

    Args:
        image: [H, W] or [H, W, C].
        extent: The rectangle's (width, height).
        homography: 3×3, from the plane to output pixels with integers at pixel corners.
        size: The output's (width, height).
        border: An OpenCV border mode.

    Returns:
        The warped image.
    """
    return _warp_image(image, _TO_OPENCV @ homography @ _map_texels(image, extent), size, border)


def _map_texels(image: np.ndarray, extent: tuple[float, float]) -> np.ndarray:
    x_step, y_step = extent[0] / image.shape[1], extent[1] / image.shape[0]
    x, y = (x_step - extent[0]) / 2, (y_step - extent[1]) / 2
    return np.array([[x_step, 0, x], [0, y_step, y], [0, 0, 1]])


def _warp_image(
    image: np.ndarray, matrix: np.ndarray, size: tuple[int, int], border: int
) -> np.ndarray:
    if matrix[2, 0] == matrix[2, 1] == 0 and np.linalg.det(matrix):
        return cv2.warpAffine(image, matrix[:2] / matrix[2, 2], size, borderMode=border)
    return warp_image(image, matrix, size[::-1], border)


def _warp_strip(
    body: Body,
    pose: Pose,
    projection: np.ndarray,
    scale: float,
    strip: tuple[float, float, float, float],
    size: tuple[int, int],
) -> np.ndarray:
    """Warp the visible side between two creases; `strip` is (x0, x1, z0, z1)."""
    x0, x1, z0, z1 = strip
    slope = (z1 - z0) / (x1 - x0)
    z = z0 - slope * x0
    shows_reverse = pose.camera_position[2] > z + slope * pose.camera_position[0]
    texture: Texture = body.reverse if shows_reverse and body.reverse else body.obverse
    image = texture.get_level(scale)
    z += body.thickness / (2 if shows_reverse else -2)
    shrink = 1 - body.bevel
    plane = np.array([[shrink, 0, 0], [0, shrink, 0], [slope, 0, z], [0, 0, 1]])
    matrix = projection @ plane @ _map_texels(image, body.extent)
    # Neighboring strips overlap by a few texels, so that no seam shows.
    start = max(int((x0 / body.extent[0] + 0.5) * image.shape[1]) - 2, 0)
    end = int((x1 / body.extent[0] + 0.5) * image.shape[1]) + 3
    matrix[:, 2] += start * matrix[:, 0]
    return _warp_image(image[:, start:end], matrix, size, cv2.BORDER_CONSTANT)


def _draw_side(
    patch: np.ndarray, body: Body, pose: Pose, projection: np.ndarray, scale: float
) -> None:
    half_width, half_height = body.extent[0] / 2, body.extent[1] / 2
    creases = [(-half_width, 0.0), (half_width, 0.0)]
    if body.bend_profile is not None:
        creases = (body.bend_profile.T * (1, pose.bend)).tolist()
    strips = [(x0, x1, z0, z1) for (x0, z0), (x1, z1) in itertools.pairwise(creases)]
    margin = body.thickness / 2
    for strip in strips if pose.camera_position[0] > 0 else strips[::-1]:
        corners = [
            (strip[end], y, strip[end + 2] + z)
            for end, y, z in itertools.product(
                (0, 1), (-half_height, half_height), (-margin, margin)
            )
        ]
        points = project_points(projection, np.array(corners))
        left, top = np.maximum(points.min(axis=0) - 3, 0).astype(int).tolist()
        right, bottom = np.maximum(points.max(axis=0) + 4, 0).astype(int).tolist()
        region = patch[top:bottom, left:right]
        if region.size:
            shifted = projection - np.outer((left, top, 0), projection[2])
            size = region.shape[1], region.shape[0]
            composite_patch(region, _warp_strip(body, pose, shifted, scale, strip, size))


def _draw_rim(
    patch: np.ndarray, body: Body, pose: Pose, projection: np.ndarray, pixel_size: float
) -> np.ndarray:
    surface = body.compute_surface(body.edges, pose.bend)
    quads = np.concatenate([surface[:-1], surface[1:, :, ::-1]], axis=2).reshape(-1, 4, 3)
    normals = np.cross(quads[:, 3] - quads[:, 0], quads[:, 1] - quads[:, 0])
    is_visible = (normals * (pose.camera_position - quads[:, 0])).sum(axis=1) > 0
    quads, normals = quads[is_visible], normals[is_visible]
    order = np.argsort(-quads[:, 0] @ pose.rotation[2])
    lighting = normals @ (pose.rotation.T @ (0.3, -0.6, -0.74)) / np.linalg.norm(normals, axis=1)
    shades = 255 * (0.7 + 0.3 * lighting)
    polygons = _to_fixed_point(project_points(projection, quads))
    for polygon, shade in zip(polygons[order], shades[order].tolist(), strict=True):
        cv2.fillConvexPoly(patch, polygon, (shade, shade, shade, 255), cv2.LINE_AA, _SUBPIXEL_BITS)
    assert body.rim is not None
    image = body.rim.get_level(pixel_size / max(body.rim.image.shape[:2]))
    x, y = projection[:2, 3]
    matrix = np.array([[pixel_size, 0, x], [0, pixel_size, y], [0, 0, 1]])
    size = patch.shape[1], patch.shape[0]
    colors = warp_texture(image, (1, 1), matrix, size, cv2.BORDER_REFLECT)
    return cv2.multiply(patch, colors, scale=1 / 255)


def _draw_parts(
    patch: np.ndarray, parts: tuple[Part, ...], pose: Pose, projection: np.ndarray
) -> None:
    for part in sorted(parts, key=lambda part: -part.points[0] @ pose.rotation[2]):
        points = _to_fixed_point(project_points(projection, part.points))
        for shade, vertices in ((0.7, points), (1, points[: len(points) // 2])):
            color = (*(channel * shade for channel in part.color), 255)
            cv2.fillConvexPoly(patch, cv2.convexHull(vertices), color, cv2.LINE_AA, _SUBPIXEL_BITS)


def _to_fixed_point(points: np.ndarray) -> np.ndarray:
    return np.rint(points * 2**_SUBPIXEL_BITS).astype(np.int32)
