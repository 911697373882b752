"""The differences between two images of one product: deformation, pose and lighting."""

import cv2
import numpy as np

from coinkeras.augmentation.compositing import composite_image, premultiply_alpha
from coinkeras.augmentation.products.families import Product


def deform_view(product: Product, view_index: int, rng: np.random.Generator) -> np.ndarray:
    """Warp one view of a product elastically.

    Args:
        product: The product.
        view_index: The view, modulo the number of views.
        rng: Random generator.

    Returns:
        A foreground of the view's size.
    """
    view = product.views[view_index % len(product.views)]
    height, width = view.shape[:2]
    if not product.deformation:
        return view
    if product.is_wrapper:
        shift = int(height * product.deformation * rng.normal(0, 0.11))
        view = premultiply_alpha(np.roll(view[..., :3], shift, 0), view[..., 3])
    offsets = rng.normal(0, 0.022 * product.deformation, (4, 4, 2)) * (width, height)
    # A rotation of a cylinder shifts the middle of its print and not its outline.
    offsets[:, 1:3, 0] += rng.normal(0, 0.04 * min(product.deformation, 1)) * width
    coordinates: np.ndarray = cv2.resize(
        offsets.astype(np.float32), (width, height), interpolation=cv2.INTER_CUBIC
    )
    coordinates[..., 0] += np.arange(width, dtype=np.float32)
    coordinates[..., 1] += np.arange(height, dtype=np.float32)[:, None]
    return cv2.remap(view, coordinates, None, cv2.INTER_LINEAR)


def warp_view(
    view: np.ndarray,
    length: float,
    rotation_deg: float,
    perspective: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Rotate and resize a foreground, with a random perspective.

    Args:
        view: The foreground.
        length: The longer edge of the result before it is cropped, in pixels.
        rotation_deg: Counterclockwise rotation.
        perspective: Strength of the perspective and of the change of aspect ratio; 0 for none.
        rng: Random generator.

    Returns:
        A foreground, cropped to its alpha.
    """
    if (scale := 1.25 * length / max(view.shape[:2])) < 0.8:  # Prevents aliasing.
        size = np.maximum(np.multiply(view.shape[1::-1], scale), 2).astype(int)
        view = cv2.resize(view, size.tolist(), interpolation=cv2.INTER_AREA)
    size = np.array(view.shape[1::-1])
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * size
    warped = corners + rng.normal(0, 0.045 * perspective, (4, 2)).clip(-0.15, 0.15) * size
    warped *= np.exp(rng.normal(0, 0.13 * perspective, 2))
    warped = warped @ cv2.getRotationMatrix2D((0, 0), rotation_deg, 1)[:, :2].T
    warped -= warped.min(0)
    warped *= length / warped.max()
    homography = cv2.getPerspectiveTransform(
        (corners - 0.5).astype(np.float32), (warped - 0.5).astype(np.float32)
    )
    layer = cv2.warpPerspective(view, homography, np.ceil(warped.max(0)).astype(int).tolist())
    x, y, width, height = cv2.boundingRect((layer[..., 3] > 127).view(np.uint8))
    return layer[y : y + height, x : x + width] if width else layer


def rotate_view(view: np.ndarray, rotation_index: int, rng: np.random.Generator) -> np.ndarray:
    """Rotate a view as `ops.rotations` does at detection time.

    Args:
        view: The foreground.
        rotation_index: The counterclockwise rotation, in steps of 45°.
        rng: Random generator.

    Returns:
        A foreground, cropped to its alpha.
    """
    if rotation_index % 2:
        view = warp_view(view, 1.2 * max(view.shape[:2]), 45, 0, rng)
    return np.rot90(view, rotation_index // 2)


def relight_foreground(
    foreground: np.ndarray, strength: float, rng: np.random.Generator
) -> np.ndarray:
    """Randomize exposure, white balance, saturation and shading, and add glare or a sticker.

    Args:
        foreground: The foreground.
        strength: Multiplier of every perturbation.
        rng: Random generator.

    Returns:
        A foreground with the same alpha.
    """
    size, alpha = foreground.shape[1::-1], cv2.extractChannel(foreground, 3)
    desaturation = rng.normal(0.05, 0.2) * strength
    gain = np.exp(strength * (rng.normal(-0.15, 0.28) + rng.normal(0, 0.06, (3, 1))))
    matrix = np.full((3, 4), rng.normal(0.005, 0.03) * strength)
    matrix[:, :3] = gain * ((1 - desaturation) * np.eye(3) + desaturation / 3)
    shading = 128 * np.exp(rng.normal(0, 0.17 * strength, rng.integers(2, 6, 2)))
    shading_image = cv2.resize(shading.clip(0, 255).astype(np.uint8), size)
    if rng.random() < 0.4 * strength:  # Shading that follows the outline, as on a convex object.
        depth = cv2.blur(alpha, (min(size) // 3 + 1,) * 2, borderType=cv2.BORDER_CONSTANT)
        shift = rng.integers(-1, 2, 2) * (min(size) // 8)
        weight = rng.uniform(0.1, 0.45)
        depth = np.roll(depth, shift, (0, 1))
        shading_image = cv2.addWeighted(shading_image, 1, depth, weight, -210 * weight)
    image = cv2.multiply(
        cv2.transform(foreground, matrix), cv2.merge([shading_image] * 3), scale=1 / 128
    )
    if rng.random() < 0.35 * strength:
        noise = rng.normal(0, 1, rng.integers(3, 22, 2)).astype(np.float32)
        noise = cv2.resize(noise, size, interpolation=cv2.INTER_CUBIC) - rng.uniform(1, 1.9)
        glare = cv2.convertScaleAbs(cv2.max(noise, 0), alpha=rng.uniform(60, 220))
        image = cv2.add(image, cv2.merge([glare] * 3))
    if rng.random() < 0.06 * strength:
        center = (rng.random(2) * size).astype(int).tolist()
        radius = int(min(size) * rng.uniform(0.08, 0.18))
        cv2.circle(image, center, radius, rng.uniform(0, 255, 3).tolist(), -1)
    return cv2.merge([cv2.min(image, cv2.merge([alpha] * 3)), alpha])


def flatten_view(view: np.ndarray, background: np.ndarray) -> np.ndarray:
    """Make a view opaque, as a user's crop of an image is.

    Args:
        view: The foreground.
        background: RGB uint8 of any size, which is stretched behind it.

    Returns:
        An opaque foreground.
    """
    image = composite_image(view, cv2.resize(background, view.shape[1::-1]))
    return cv2.cvtColor(image, cv2.COLOR_RGB2RGBA)
