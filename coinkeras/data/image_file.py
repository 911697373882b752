"""Access to an image file through Pillow: its size limit, frames and orientation."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import pillow_heif
from PIL import Image, ImageOps, ImageSequence

from coinkeras.errors import InputError

MAX_PIXELS = 120_000_000
_SUBFILE_TYPE_TAG = 254
_AUXILIARY_SUBFILE_BITS = 0b101  # A thumbnail or a transparency mask.

pillow_heif.register_heif_opener()


def check_pixel_count(
    path: Path | str, width: int, height: int, max_pixels: int = MAX_PIXELS
) -> None:
    """Raise `InputError` if an image has more than `max_pixels` pixels.

    Args:
        path: The image's name in the error message.
        width: In pixels.
        height: In pixels.
        max_pixels: The limit on `width * height`.
    """
    if width * height > max_pixels:
        raise InputError(
            f"{path} is {width}×{height}, over the limit of {max_pixels // 10**6} megapixels. "
            "Scale it down."
        )


@contextmanager
def open_image(path: Path | str) -> Iterator[Image.Image]:
    """Open an image file without decoding it. A decoding error in the block is an `InputError`.

    Args:
        path: The image file.

    Yields:
        The image. Once it is loaded, it remains usable after the block.
    """
    try:
        file = Path(path).open("rb")  # noqa: SIM115
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from error
    try:
        with file, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # The size is checked below; bad metadata is harmless.
            image = Image.open(file)
            check_pixel_count(path, *image.size)
            yield image
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise InputError(
            f"{path} is over the limit of {MAX_PIXELS // 10**6} megapixels. Scale it down."
        ) from error
    except (OSError, ValueError, TypeError, SyntaxError, EOFError, RuntimeError) as error:
        raise InputError(
            f"{path} is damaged or is not an image. Save it again as PNG or JPEG."
        ) from error


def list_frame_indices(image: Image.Image) -> Sequence[int]:
    """List the frames of an animation or the pages of a TIFF file.

    Args:
        image: From `open_image`, at its first frame.

    Returns:
        The arguments of `image.seek`, without thumbnails, depth maps and APNG's fallback image.
    """
    indices = range(1 if image.format == "MPO" else getattr(image, "n_frames", 1))
    if image.format == "TIFF" and len(indices) > 1:
        page_types = [x.getexif().get(_SUBFILE_TYPE_TAG) for x in ImageSequence.Iterator(image)]
        image.seek(0)
        return [x for x in indices if not (page_types[x] or 0) & _AUXILIARY_SUBFILE_BITS] or [0]
    return indices[1:] if image.info.get("default_image") and len(indices) > 1 else indices


def load_oriented_frame(image: Image.Image) -> Image.Image:
    """Decode the current frame of an image and apply its EXIF orientation, in place.

    Args:
        image: From `open_image`, or a copy of one of its frames.

    Returns:
        `image`.
    """
    image.load()
    # After rotating, Pillow rewrites every tag; a malformed one can raise any exception.
    with suppress(Exception):
        ImageOps.exif_transpose(image, in_place=True)
    return image
