import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image

from coinkeras.data.images import limit_image_size, list_images, read_image, read_rgba
from coinkeras.errors import InputError
from tests.media import draw_disc_labels, render_labels

REFERENCE_IMAGE = render_labels(draw_disc_labels(0))


def compute_mean_error(image, expected=REFERENCE_IMAGE):
    assert image.dtype == np.uint8 and image.shape == expected.shape
    return np.abs(image.astype(int) - expected).mean()


@pytest.mark.parametrize(
    ("name", "mode"),
    [("a.JPG", "RGB"), ("a.heic", "RGB"), ("a.jpg", "CMYK"), ("a.png", "RGBA"), ("a.webp", "RGB")],
)
def test_formats_and_modes_match_reference_image(tmp_path, name, mode):
    Image.fromarray(REFERENCE_IMAGE).convert(mode).save(tmp_path / name, quality=95)
    assert compute_mean_error(read_image(tmp_path / name)) < 3


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied_as_opencv_does(tmp_path, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(REFERENCE_IMAGE).save(tmp_path / "a.jpg", exif=exif)
    assert (
        compute_mean_error(
            read_image(tmp_path / "a.jpg"), cv2.imread(tmp_path / "a.jpg")[..., ::-1]
        )
        < 1
    )


def test_malformed_exif_tag_does_not_prevent_rotation(tmp_path):
    exif = Image.Exif()
    exif.endian = "<"
    exif.update({0x0112: 6, 0x0131: "an editor"})
    software, x_position = (struct.pack("<HH", tag, 2) for tag in (0x0131, 0x011E))
    malformed_exif = exif.tobytes().replace(software, x_position)  # ASCII in a RATIONAL tag.
    Image.fromarray(np.rot90(REFERENCE_IMAGE)).save(
        tmp_path / "a.jpg", exif=malformed_exif, quality=95
    )
    assert compute_mean_error(read_image(tmp_path / "a.jpg")) < 3


@pytest.mark.parametrize(
    "gray", [REFERENCE_IMAGE[..., 0], REFERENCE_IMAGE[..., 0] / np.float32(255)]
)
def test_uint8_and_float_grayscale_expand_to_rgb(tmp_path, gray):
    cv2.imwrite(tmp_path / "a.tif", gray)
    assert compute_mean_error(read_image(tmp_path / "a.tif"), REFERENCE_IMAGE[..., [0, 0, 0]]) == 0


def test_heic_rotation_is_applied_once(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(REFERENCE_IMAGE)).save(
        tmp_path / "a.heic", exif=exif.tobytes(), quality=95
    )
    assert compute_mean_error(read_image(tmp_path / "a.heic")) < 3


@pytest.mark.parametrize("channels", [slice(0, 1), slice(None, None, -1)])
@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_sixteen_bits_are_scaled(tmp_path, channels, name):
    cv2.imwrite(tmp_path / name, REFERENCE_IMAGE[..., channels].astype(np.uint16) * 257)
    expected = REFERENCE_IMAGE if channels.stop is None else REFERENCE_IMAGE[..., [0, 0, 0]]
    assert compute_mean_error(read_image(tmp_path / name), expected) == 0


def test_transparent_pixels_are_composited_on_white(tmp_path):
    alpha = draw_disc_labels(0, 255)
    Image.fromarray(np.dstack([REFERENCE_IMAGE, alpha])).save(tmp_path / "a.png")
    assert (
        compute_mean_error(
            read_image(tmp_path / "a.png"), np.where(alpha[..., None], REFERENCE_IMAGE, 255)
        )
        == 0
    )
    assert (read_rgba(tmp_path / "a.png")[..., 3] == alpha).all()


def test_list_images_sorts_naturally_and_skips_other_files(tmp_path):
    names = ["frame1.png", "frame2.JPG", "Frame3.jpeg", "frame10.png"]
    for name in [*names, ".DS_Store", "Thumbs.db", "._frame1.png", "notes.txt"]:
        (tmp_path / name).touch()
    (tmp_path / "directory.png").mkdir()
    assert [path.name for path in list_images(tmp_path)] == names


def test_error_names_missing_or_corrupt_file(tmp_path):
    Image.fromarray(REFERENCE_IMAGE).save(tmp_path / "truncated.png")
    (tmp_path / "truncated.png").write_bytes((tmp_path / "truncated.png").read_bytes()[:100])
    (tmp_path / "text.jpg").write_text("hello")
    for name, cause in [
        ("none.png", "No such"),
        ("truncated.png", "damaged"),
        ("text.jpg", "damaged"),
    ]:
        with pytest.raises(InputError, match=f"{name}.*{cause}"):
            read_image(tmp_path / name)


@pytest.mark.parametrize("size", [16_000, 60_000])
def test_oversized_image_is_rejected_before_decoding(tmp_path, size):
    Image.new("L", (1, 1)).save(tmp_path / "a.png")
    content = (tmp_path / "a.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", size, size) + content[24:29]
    header_with_crc = header + struct.pack(">I", zlib.crc32(header))
    (tmp_path / "a.png").write_bytes(content[:12] + header_with_crc + content[33:])
    with pytest.raises(InputError, match="megapixels"):
        read_image(tmp_path / "a.png")


def test_limit_image_size_preserves_aspect_ratio_and_labels():
    assert limit_image_size(REFERENCE_IMAGE, 200) is REFERENCE_IMAGE
    resized_labels = limit_image_size(draw_disc_labels(0, 2), 48, is_label_map=True)
    assert resized_labels.shape == (32, 48) and set(np.unique(resized_labels)) == {0, 2}
