"""The size and orientation of an image file, read without decoding it."""

from dataclasses import dataclass
from pathlib import Path

from PIL import ExifTags, Image

from coinkeras.data.image_file import open_image

# For each EXIF orientation: whether to mirror x, to mirror y, and then to transpose.
_ORIENTATION_STEPS = {
    2: (True, False, False),
    3: (True, True, False),
    4: (False, True, False),
    5: (False, False, True),
    6: (False, True, True),
    7: (True, True, True),
    8: (True, False, True),
}


@dataclass(frozen=True)
class ImageHeader:
    """The geometry of an image file.

    Attributes:
        size: (width, height) with the EXIF orientation applied, as `read_image` returns it.
        mirror_x: Whether the stored pixels are mirrored horizontally for display.
        mirror_y: Whether they are mirrored vertically.
        transpose: Whether they are transposed after the mirroring.
    """

    size: tuple[int, int]
    mirror_x: bool = False
    mirror_y: bool = False
    transpose: bool = False

    @property
    def stored_size(self) -> tuple[int, int]:
        """(width, height) without the EXIF orientation."""
        return self.size[::-1] if self.transpose else self.size


def read_image_header(path: Path) -> ImageHeader:
    """Read the geometry of an image file.

    Args:
        path: The image file.

    Returns:
        Its header.
    """
    with open_image(path) as image:
        try:
            # The PNG plug-in's override would decode the image to search it for metadata.
            orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
        except Exception:  # As in `read_image`, malformed metadata means no rotation.
            orientation = None
        mirror_x, mirror_y, transpose = _ORIENTATION_STEPS.get(orientation or 1, (False,) * 3)
        # The TIFF plug-in reports the displayed size.
        size = image.size[::-1] if transpose and image.format != "TIFF" else image.size
    return ImageHeader(size, mirror_x, mirror_y, transpose)
