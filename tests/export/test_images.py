import io
from string import ascii_letters

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from coinkeras.data.images import read_image, read_rgba
from coinkeras.export.images import decode_image

INPUT_SIGNATURE = [tf.TensorSpec([], tf.string)]
decode_rgb = tf.function(
    lambda content: decode_image(content, "image_bytes"),
    input_signature=INPUT_SIGNATURE,
    autograph=False,
)
decode_rgba = tf.function(
    lambda content: decode_image(content, "views_bytes", True),
    input_signature=INPUT_SIGNATURE,
    autograph=False,
)
PIXELS = np.random.default_rng(0).integers(256, size=(37, 50, 4), dtype=np.uint8)


def encode_image(image_format, mode="RGB", **options):
    image = Image.fromarray(PIXELS[..., 0].astype(np.uint16) * 257 if mode == "I;16" else PIXELS)
    image = image.convert("RGB") if mode in ("CMYK", "P") else image
    image.convert(mode).save(file := io.BytesIO(), image_format, **options)
    return file.getvalue()


def assert_matches_file_reader(content, tmp_path, tolerance=0):
    (path := tmp_path / "image").write_bytes(content)
    for graph, reader in ((decode_rgb, read_image), (decode_rgba, read_rgba)):
        np.testing.assert_allclose(graph(content).numpy().astype(int), reader(path), atol=tolerance)


def create_exif(orientation, endian="<"):
    exif = Image.Exif()
    exif.endian = endian
    exif.update({0x010F: "A maker", 0x0112: orientation, 0x0131: "An editor"})
    return exif


@pytest.mark.parametrize("orientation", range(10))
@pytest.mark.parametrize(("image_format", "endian"), [("JPEG", "<"), ("JPEG", ">"), ("PNG", ">")])
def test_every_orientation_is_applied(image_format, endian, orientation, tmp_path):
    assert_matches_file_reader(
        encode_image(image_format, exif=create_exif(orientation, endian)), tmp_path
    )


@given(
    st.integers(1, 8),
    st.sampled_from("<>"),
    st.sampled_from(["JPEG", "PNG"]),
    st.dictionaries(st.sampled_from([0x010E, 0x010F, 0x0110, 0x0131]), st.text(ascii_letters)),
)
def test_the_orientation_among_any_other_tags_matches_pillow(
    orientation, endian, image_format, tags
):
    exif = create_exif(orientation, endian)
    exif.update(tags)
    content = encode_image(image_format, exif=exif)
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(content)))
    np.testing.assert_array_equal(decode_rgb(content), expected)


def test_exif_is_read_after_other_segments_and_not_inside_them(tmp_path):
    embedded_jpeg = encode_image("JPEG", exif=create_exif(3))[:200]
    content = encode_image("JPEG", exif=create_exif(6))
    comment = b"\xff\xff\xfe" + (len(embedded_jpeg) + 2).to_bytes(2) + embedded_jpeg
    assert_matches_file_reader(content[:2] + comment + content[2:] + b"trailer", tmp_path)


def test_corrupt_exif_does_not_fail_the_request():
    rng, exif = np.random.default_rng(0), create_exif(6).tobytes()
    for _ in range(40):
        corrupt_exif = np.frombuffer(exif, np.uint8).copy()
        corrupt_exif[rng.integers(6, len(exif), 4)] = rng.integers(256, size=4)
        assert sorted(decode_rgb(encode_image("JPEG", exif=corrupt_exif.tobytes())).shape) == [
            3,
            37,
            50,
        ]


@pytest.mark.parametrize(
    ("image_format", "mode", "options"),
    [
        *(("JPEG", mode, {}) for mode in ("L", "CMYK")),
        ("JPEG", "RGB", {"progressive": True}),
        *(("PNG", mode, {}) for mode in ("1", "L", "LA", "P", "RGB", "RGBA", "I;16")),
        ("PNG", "P", {"transparency": 40}),
        ("PNG", "P", {"bits": 4}),
    ],
)
def test_each_color_mode_matches_the_file_reader(image_format, mode, options, tmp_path):
    assert_matches_file_reader(encode_image(image_format, mode, **options), tmp_path, tolerance=1)


def overwrite_bytes(content, offset, replacement):
    return content[:offset] + replacement + content[offset + len(replacement) :]


INVALID_FILES = {
    "empty": b"",
    "text": b"iVBORw0KGgo=",
    "gif": encode_image("GIF"),
    "jpeg magic only": encode_image("JPEG")[:3],
    "png magic only": encode_image("PNG")[:8],
    "truncated jpeg": encode_image("JPEG")[:-200],
    "truncated progressive jpeg": encode_image("JPEG", progressive=True)[:-200],
    "truncated png": encode_image("PNG")[:-200],
    "corrupt png": overwrite_bytes(encode_image("PNG"), 900, b"damage"),
    "oversized png": overwrite_bytes(encode_image("PNG"), 16, (20000).to_bytes(4) * 2),
    "oversized jpeg": overwrite_bytes(
        encode_image("JPEG"), encode_image("JPEG").index(b"\xff\xc0") + 5, b"\x50\0" * 2
    ),
}


@pytest.mark.parametrize("name", INVALID_FILES)
def test_invalid_file_error_names_the_input(name):
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"image_bytes.is.damaged"):
        decode_rgb(INVALID_FILES[name])
