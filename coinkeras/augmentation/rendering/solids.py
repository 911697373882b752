"""Ray-cast solid objects made of ellipsoids and cuboids."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from coinkeras.augmentation.compositing import extract_foreground
from coinkeras.augmentation.rendering.package_textures import sample_color

_RENDER_SIZE = 88  # In pixels.
# [3, _RENDER_SIZE²]: the origins of an orthographic camera's rays, which are parallel to z.
_RAY_ORIGINS = (
    np.stack([*np.meshgrid(*[np.linspace(-1, 1, _RENDER_SIZE)] * 2), np.zeros((_RENDER_SIZE,) * 2)])
    .reshape(3, -1)
    .astype(np.float32)
)


def sample_rotation(rng: np.random.Generator, std_rad: float = 2.0) -> np.ndarray:
    """Sample a 3D rotation from a zero-mean normal rotation vector.

    Args:
        rng: Random generator.
        std_rad: Standard deviation of each component of the vector, in radians.

    Returns:
        float32 [3, 3].
    """
    return cv2.Rodrigues(rng.normal(0, std_rad, 3))[0].astype(np.float32)


@dataclass(frozen=True)
class Primitive:
    """An ellipsoid or a cuboid.

    Args:
        center: float32 [3], in the solid's coordinates.
        unit_transform: float32 [3, 3]. Maps offsets from `center` so that the primitive becomes
            the unit sphere or the cube [-1, 1]³.
        is_cuboid: True for a cuboid, False for an ellipsoid.
        color: RGB [3] in [0, 255], or None to use the solid's texture.
    """

    center: np.ndarray
    unit_transform: np.ndarray
    is_cuboid: bool
    color: np.ndarray | None


def sample_primitives(rng: np.random.Generator) -> list[Primitive]:
    """Sample the geometry of a solid.

    Args:
        rng: Random generator.

    Returns:
        1 to 7 primitives inside the unit sphere. The others are centered near the first's surface.
    """
    geometries, bounding_radius = [], 0.0
    center, radii = np.zeros(3), rng.uniform(0.25, 1, 3)
    first_radii, cuboid_probability = radii, float(rng.choice([0, 0.5, 1]))
    for index in range(rng.integers(1, 8)):
        is_cuboid = bool(rng.random() < cuboid_probability)
        rotation = sample_rotation(rng, index * (1 - cuboid_probability))
        geometries.append((center, rotation / radii[:, None], is_cuboid))
        radius = np.linalg.norm(radii, 2 if is_cuboid else np.inf)
        bounding_radius = max(bounding_radius, float(np.linalg.norm(center) + radius))
        direction = rng.normal(size=3)
        center = direction / np.linalg.norm(direction) * first_radii * rng.uniform(0.7, 1.2)
        radii = rng.uniform(0.15, 0.7, 3) * np.array([rng.choice([1, 2]), 1, 1])
    accent_color, accent_probability = sample_color(rng) * rng.uniform(0.2, 1), rng.choice([0, 0.5])
    colors = [accent_color if rng.random() < accent_probability else None for _ in geometries[1:]]
    return [
        Primitive(
            (center / bounding_radius).astype(np.float32),
            (transform * bounding_radius).astype(np.float32),
            is_cuboid,
            color,
        )
        for (center, transform, is_cuboid), color in zip(geometries, [None, *colors], strict=True)
    ]


def draw_solid(
    primitives: Sequence[Primitive],
    texture: np.ndarray,
    rotation: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Ray-cast a solid with an orthographic camera and a random directional light.

    Args:
        primitives: The geometry, inside the unit sphere.
        texture: RGB uint8 [H, W, 3].
        rotation: float32 [3, 3], from camera coordinates to the solid's coordinates.
        rng: Random generator.

    Returns:
        Premultiplied RGBA uint8 [h, w, 4], cropped to the solid; h and w are at most 88 pixels.
    """
    size = (_RENDER_SIZE, _RENDER_SIZE)
    depth = np.full(_RENDER_SIZE**2, np.inf, np.float32)
    normals = np.ones((3, _RENDER_SIZE**2), np.float32)
    nearest_indices = np.zeros(_RENDER_SIZE**2, int)
    for index, primitive in enumerate(primitives):
        transform = primitive.unit_transform @ rotation
        origins = transform @ _RAY_ORIGINS - (primitive.unit_transform @ primitive.center)[:, None]
        intersect_rays = _intersect_unit_cube if primitive.is_cuboid else _intersect_unit_sphere
        distances, hit_normals = intersect_rays(origins, transform[:, 2:])
        normals = np.where(distances < depth, transform.T @ hit_normals, normals)
        nearest_indices[distances < depth] = index
        depth = np.minimum(depth, distances)
    is_hit = np.isfinite(depth)
    points = rotation @ np.vstack([_RAY_ORIGINS[:2], np.where(is_hit, depth, 0)])
    u, v = ((points[:2] + 0.4 * points[2]) * 0.6 + 0.5).reshape(2, *size)
    height, width = texture.shape[:2]
    albedo = cv2.remap(texture, u * width, v * height, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT)
    for index, primitive in enumerate(primitives):
        if primitive.color is not None:
            albedo[nearest_indices.reshape(size) == index] = primitive.color
    light_direction = np.append(rng.normal(0, 0.6, 2), -1).astype(np.float32)
    diffuse = light_direction @ normals / np.linalg.norm(normals, axis=0)
    diffuse = (diffuse / np.linalg.norm(light_direction)).clip(0, 1).reshape(*size, 1)
    ambient, specular = rng.uniform(0.35, 0.85), rng.uniform(0, 90) * (rng.random() < 0.4)
    image = albedo * (ambient + (1.05 - ambient) * diffuse) + specular * diffuse**16
    return extract_foreground(image.clip(0, 255).astype(np.uint8), is_hit.reshape(size))


def _intersect_unit_sphere(
    origins: np.ndarray, direction: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return distances [N] (infinite on a miss) and normals [3, N] for ray `origins` [3, N]."""
    a, b = (direction**2).sum(), (direction * origins).sum(0)
    discriminant = b * b - a * ((origins**2).sum(0) - 1)
    distances = (-b - np.sqrt(discriminant.clip(0))) / a
    return np.where(discriminant > 0, distances, np.inf), origins + distances * direction


def _intersect_unit_cube(
    origins: np.ndarray, direction: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the same values as `_intersect_unit_sphere`, by the slab method."""
    direction = np.where(abs(direction) < 1e-6, 1e-6, direction)
    signs = np.sign(direction)
    near, far = (-signs - origins) / direction, (signs - origins) / direction
    distances = near.max(0)
    return np.where(distances < far.min(0), distances, np.inf), -signs * (near == distances)
