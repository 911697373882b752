"""Mask files: label maps and single-object prompts."""

import io
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from coinkeras.data.images import format_image_size, open_oriented_image
from coinkeras.data.labelme import read_labelme_file
from coinkeras.data.labels import SIDES as SIDES
from coinkeras.data.labels import name_labels
from coinkeras.data.mask_pixels import MAX_LABEL, VOID, extract_mask_pixels
from coinkeras.data.mask_regions import extract_regions
from coinkeras.errors import InputError

PALETTE = ((0, 0, 0), (230, 159, 0), (0, 114, 178))


def read_regions(path: Path | str) -> dict[str, np.ndarray]:
    """Read every object in a mask file.

    Args:
        path: A mask image or a LabelMe JSON file.

    Returns:
        bool [H, W] masks by name: a gray value, a color such as `#ff0000`, or a LabelMe label as
        `name_labels` gives it.
    """
    if Path(path).suffix.lower() == ".json":
        return _read_labelme_regions(Path(path))
    regions = extract_regions(open_oriented_image(path))
    if regions is None:
        raise InputError(f"{path} has too many colors for a mask. Fill the object with one.")
    return regions


def _read_labelme_regions(path: Path) -> dict[str, np.ndarray]:
    content = read_labelme_file(path)
    # LabelMe's rasterization of a rectangle includes the pixels of both corners.
    labels = [
        replace(label, box=np.add(label.box, (0, 0, 1, 1)).tolist())
        for label in content.labels
        if not label.is_ignored
    ]
    return {name: x.draw_mask(*content.size[::-1]) for name, x in name_labels(labels).items()}


def read_object_mask(
    path: Path | str, object_name: str | None = None, option_name: str = "object"
) -> np.ndarray:
    """Read one object from a mask file.

    Args:
        path: A mask image or a LabelMe JSON file.
        object_name: The object's gray value, color or label. Required if the file has several.
        option_name: The option that sets `object_name`, for the error message.

    Returns:
        bool [H, W], neither empty nor full.
    """
    regions = read_regions(path)
    if not regions:
        raise InputError(f"{path} is empty. Fill the object with one color on a black background.")
    matching_names = [
        name for name in regions if object_name in (None, name, name.removeprefix("#"))
    ]
    if len(matching_names) != 1:
        region_summary = ", ".join(f"{name} ({mask.sum()} px)" for name, mask in regions.items())
        message = (
            f"{len(regions)} objects" if object_name is None else f"no object {object_name!r}, only"
        )
        raise InputError(
            f"{path} contains {message}: {region_summary}. "
            f"Select one, as in {option_name}={next(iter(regions))}."
        )
    if regions[matching_names[0]].all():
        raise InputError(f"{path} covers the whole image. Fill only the object, on black.")
    return regions[matching_names[0]]


def read_labels(path: Path | str) -> np.ndarray:
    """Read a label map.

    Args:
        path: A mask image.

    Returns:
        uint8 [H, W], the stored palette indices or gray values. A single object that is defined by
        color, by transparency or with antialiased edges has the value 255.
    """
    image = open_oriented_image(path)
    if image.mode == "P" and image.format == "PNG" and not _has_black_foreground(image):
        return np.array(image)
    pixels, opaque_mask = extract_mask_pixels(image)
    is_lossless_gray = pixels.shape[2] == 1 and opaque_mask is None and image.format != "JPEG"
    if is_lossless_gray and not ((pixels > MAX_LABEL) & (pixels < VOID)).any():
        return np.ascontiguousarray(pixels[..., 0])
    regions = read_regions(path)
    labels = np.zeros(image.size[::-1], np.uint8)
    for name, mask in regions.items():
        if len(regions) > 1 and not name.isdigit():
            raise InputError(f"{path} has colors, not labels. Save it as a gray or palette PNG.")
        is_label = len(regions) > 1 or (name.isdigit() and 0 < int(name) <= MAX_LABEL)
        labels[mask] = int(name) if is_label else VOID
    return labels


def _has_black_foreground(image: Image.Image) -> bool:
    """Return whether black has a nonzero palette index, as after PNG optimization."""
    is_zero_black = not any((image.getpalette() or [])[:3])
    return not is_zero_black and bool(np.array(image)[np.array(image.convert("L")) == 0].any())


def check_mask_size(
    mask: np.ndarray, mask_source: Path | str, image: np.ndarray, image_source: Path | str
) -> np.ndarray:
    """Raise `InputError` unless a mask has the size of its image.

    Args:
        mask: [H, W].
        mask_source: The mask's name in the error message.
        image: [H, W, C].
        image_source: The image's name in the error message.

    Returns:
        `mask`, unchanged.
    """
    if mask.shape != image.shape[:2]:
        raise InputError(
            f"{mask_source} is {format_image_size(mask)} "
            f"but {image_source} is {format_image_size(image)}. "
            "Draw the mask on the full-size image, with its EXIF orientation applied."
        )
    return mask


def encode_labels(labels: np.ndarray) -> bytes:
    """Encode a label map as a palette PNG.

    Args:
        labels: uint8 [H, W] with 0 (background), 1 (obverse) and 2 (reverse).

    Returns:
        The file content.
    """
    image = Image.fromarray(labels)
    # A full palette keeps 8 bits per pixel, which encodes twice as fast as 2 bits.
    image.putpalette(np.array(PALETTE, np.uint8).tobytes().ljust(3 * 256, b"\0"))
    image.save(content := io.BytesIO(), "PNG", compress_level=1, compress_type=zlib.Z_RLE)
    return content.getvalue()
