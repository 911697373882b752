"""Image files in any common format, read as 8-bit RGB with the EXIF orientation applied."""

from pathlib import Path

import cv2
import numpy as np
from natsort import natsorted, ns
from PIL import Image

from coinkeras.data.image_file import MAX_PIXELS as MAX_PIXELS
from coinkeras.data.image_file import (
    check_pixel_count,
    list_frame_indices,
    load_oriented_frame,
    open_image,
)
from coinkeras.errors import InputError

IMAGE_SUFFIXES = frozenset(
    f".{name}"
    for name in "jpg jpeg jfif png apng bmp gif tif tiff webp heic heif hif avif ppm pgm".split()
)


def format_image_size(array: np.ndarray) -> str:
    """Format an image's size for a message.

    Args:
        array: [H, W, ...].

    Returns:
        Width and height, as in `854×480`.
    """
    return f"{array.shape[1]}×{array.shape[0]}"


def read_bytes(path: Path | str) -> bytes:
    """Read a file, raising `InputError` with the cause if that fails.

    Args:
        path: The file.

    Returns:
        Its content.
    """
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from error


def read_text(path: Path) -> str:
    """Read a UTF-8 text file, raising `InputError` with the cause if that fails.

    Args:
        path: The file.

    Returns:
        Its content, without a byte order mark.
    """
    try:
        return read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error


def count_image_frames(path: Path | str) -> int:
    """Count the frames of an image file.

    Args:
        path: The image file.

    Returns:
        1 for a still image. A file with more is a video.
    """
    with open_image(path) as image:
        return len(list_frame_indices(image))


def open_oriented_image(path: Path | str) -> Image.Image:
    """Decode a still image and apply its EXIF orientation. Several frames are an `InputError`.

    Args:
        path: The image file.

    Returns:
        The image, in the file's own mode.
    """
    with open_image(path) as image:
        first_index, *other_indices = list_frame_indices(image)
        if other_indices:
            raise InputError(
                f"{path} has {len(other_indices) + 1} frames where one image is expected. "
                "Save each frame as a file, or give this file as a video."
            )
        if first_index:
            image.seek(first_index)
        return load_oriented_frame(image)


def convert_to_rgba(image: Image.Image) -> np.ndarray:
    """Convert an image to 8-bit RGBA.

    Args:
        image: An image in any Pillow mode.

    Returns:
        uint8 [H, W, 4].
    """
    if image.mode.startswith("I"):  # Pillow's conversion clips 16-bit gray to white.
        image = Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
    elif image.mode == "F" and np.asarray(image).max() <= 1:  # Pillow rounds [0, 1] to black.
        image = image.point(lambda value: 255 * value + 0.5)
    return np.array(image.convert("RGBA"))


def read_rgba(path: Path | str) -> np.ndarray:
    """Read an image file with its transparency.

    Args:
        path: The image file.

    Returns:
        RGBA uint8 [H, W, 4]. Alpha is 255 everywhere if the file has no transparency.
    """
    return convert_to_rgba(open_oriented_image(path))


def read_image(path: Path | str) -> np.ndarray:
    """Read an image file, compositing transparent regions onto white.

    Args:
        path: The image file.

    Returns:
        RGB uint8 [H, W, 3].
    """
    return flatten_image(open_oriented_image(path))


def flatten_image(image: Image.Image) -> np.ndarray:
    """Convert an image to 8-bit RGB, compositing transparent regions onto white.

    Args:
        image: An image in any Pillow mode.

    Returns:
        uint8 [H, W, 3].
    """
    if image.mode == "RGB" and not image.has_transparency_data:
        return np.array(image)
    return composite_on_white(convert_to_rgba(image))


def validate_pixels(image: np.ndarray, source: Path | str) -> np.ndarray:
    """Check the dtype, shape and size of an image array, and expand grayscale to RGB.

    Args:
        image: uint8 [H, W], [H, W, 3] or [H, W, 4].
        source: The image's name in error messages.

    Returns:
        uint8 [H, W, 3] or [H, W, 4].
    """
    image = np.asarray(image)
    if image.ndim == 2:
        image = np.stack([image] * 3, -1)
    if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] not in (3, 4) or not image.size:
        raise InputError(
            f"{source} is {image.dtype} of shape {image.shape}. Pass RGB uint8 of shape (H, W, 3)."
        )
    check_pixel_count(source, image.shape[1], image.shape[0])
    return image


def convert_to_rgb(image: np.ndarray, source: str) -> np.ndarray:
    """Validate an image array and composite its transparent regions onto white.

    Args:
        image: uint8 [H, W], [H, W, 3] or [H, W, 4].
        source: The image's name in error messages.

    Returns:
        RGB uint8 [H, W, 3].
    """
    pixels = validate_pixels(image, source)
    return pixels if pixels.shape[2] == 3 else composite_on_white(pixels)


def composite_on_white(rgba: np.ndarray) -> np.ndarray:
    """Composite an image onto a white background.

    Args:
        rgba: uint8 [H, W, 4].

    Returns:
        RGB uint8 [H, W, 3].
    """
    background = Image.new("RGBA", rgba.shape[1::-1], "white")
    return np.array(Image.alpha_composite(background, Image.fromarray(rgba)).convert("RGB"))


def limit_image_size(image: np.ndarray, max_size: int, is_label_map: bool = False) -> np.ndarray:
    """Downscale an image, preserving its aspect ratio, if it exceeds `max_size`.

    Args:
        image: [H, W] or [H, W, C].
        max_size: The limit on H and W, in pixels.
        is_label_map: Whether `image` is a label map, which needs nearest-neighbor sampling.

    Returns:
        The downscaled image, or `image` itself if it is within the limit.
    """
    scale = max_size / max(image.shape[:2])
    if scale >= 1:
        return image
    output_size = [max(1, round(length * scale)) for length in image.shape[1::-1]]
    return cv2.resize(
        image,
        output_size,
        interpolation=cv2.INTER_NEAREST_EXACT if is_label_map else cv2.INTER_AREA,
    )


def is_image(path: Path) -> bool:
    """Classify a file by its name.

    Args:
        path: The file, which need not exist.

    Returns:
        Whether it has an image suffix and is not hidden, as macOS's `._a.jpg` is.
    """
    return path.suffix.lower() in IMAGE_SUFFIXES and not path.name.startswith(".")


def list_images(directory: Path | str) -> list[Path]:
    """List the image files in a directory, without recursion.

    Args:
        directory: The directory.

    Returns:
        The paths in natural order (`2.png` before `10.png`), possibly none.
    """
    try:
        paths = [path for path in Path(directory).iterdir() if is_image(path) and not path.is_dir()]
    except OSError as error:
        raise InputError(
            f"{directory} cannot be listed: {error.strerror}. Check the path."
        ) from error
    return natsorted(paths, key=lambda path: (path.stem, path.suffix), alg=ns.IGNORECASE)
