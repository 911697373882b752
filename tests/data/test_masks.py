import base64
import io
import json

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from coinkeras.data.masks import encode_labels, read_labels, read_object_mask
from coinkeras.errors import InputError
from tests.media import compute_mask_iou

OBJECT_MASK = cv2.ellipse(np.zeros((120, 160), np.uint8), (70, 60), (40, 25), 20, 0, 360, 1, -1)
OBJECT_MASK = cv2.circle(OBJECT_MASK, (80, 62), 7, 0, -1)
SECOND_MASK = cv2.rectangle(np.zeros_like(OBJECT_MASK), (125, 10), (150, 40), 1, -1)
BOUNDARY_MASK = cv2.dilate(OBJECT_MASK, np.ones((7, 7), np.uint8)) - OBJECT_MASK
NOISE_IMAGE = np.random.default_rng(0).integers(0, 256, (120, 160, 3), np.uint8)


def create_blurred_mask(sigma=2.0):
    return cv2.GaussianBlur(OBJECT_MASK * 255, None, sigma)


def create_color_image(*colors, labels=OBJECT_MASK):
    return Image.fromarray(np.array(colors, np.uint8)[labels])


def create_palette_image(labels, palette=(0, 0, 0, 128, 0, 0, 0, 128, 0)):
    image = Image.fromarray(labels)
    image.putpalette([*palette, *[0] * (765 - len(palette)), 224, 224, 192])
    return image


LOSSLESS_MASKS = {
    "0 and 1": lambda: Image.fromarray(OBJECT_MASK),
    "0 and 2": lambda: Image.fromarray(OBJECT_MASK * 2),
    "0 and 255": lambda: Image.fromarray(OBJECT_MASK * 255),
    "one bit": lambda: Image.fromarray(OBJECT_MASK > 0),
    "16 bits, 1": lambda: Image.fromarray(OBJECT_MASK.astype(np.uint16)),
    "16 bits, 65535": lambda: Image.fromarray(OBJECT_MASK.astype(np.uint16) * 65535),
    "palette": lambda: create_palette_image(OBJECT_MASK * 2),
    "palette without colors": lambda: create_palette_image(OBJECT_MASK, ()),
    "palette with white first": lambda: create_palette_image(
        1 - OBJECT_MASK, (255, 255, 255, 0, 0, 0)
    ),
    "palette with a void boundary": lambda: create_palette_image(OBJECT_MASK + BOUNDARY_MASK * 255),
    "red on black": lambda: create_color_image((0, 0, 0), (255, 0, 0)),
    "1 in RGB": lambda: create_color_image((0, 0, 0), (1, 1, 1)),
    "black on white": lambda: create_color_image((255, 255, 255), (0, 0, 0)),
    "yellow on purple": lambda: create_color_image((68, 1, 84), (253, 231, 36)),
    "opaque RGBA": lambda: create_color_image((0, 0, 0, 255), (255, 255, 255, 255)),
    "alpha only, black": lambda: create_color_image((0, 0, 0, 0), (0, 0, 0, 255)),
    "alpha only, white": lambda: create_color_image((255, 255, 255, 0), (255, 255, 255, 255)),
    "semi-transparent color": lambda: create_color_image((0, 0, 0, 0), (0, 200, 0, 90)),
    "gray and alpha": lambda: create_color_image((0, 255), (255, 255)),
    "texture with alpha": lambda: Image.fromarray(np.dstack([NOISE_IMAGE, OBJECT_MASK * 255])),
}
LOSSY_MASKS = {
    "blurred.png": lambda: Image.fromarray(create_blurred_mask()),
    "blurred color.png": lambda: Image.fromarray(
        np.dstack([create_blurred_mask(), create_blurred_mask() // 3, 0 * OBJECT_MASK])
    ),
    "blurred alpha.png": lambda: Image.fromarray(np.dstack([NOISE_IMAGE, create_blurred_mask()])),
    "blurred palette.png": lambda: (
        Image.fromarray(create_blurred_mask(1)).convert("RGB").quantize(16)
    ),
    "blurred.gif": lambda: Image.fromarray(create_blurred_mask(1)),
    "supersampled.png": lambda: Image.fromarray(OBJECT_MASK * 255).resize((320, 240)).reduce(2),
    "white.jpg": lambda: Image.fromarray(OBJECT_MASK * 255),
    "blurred.jpg": lambda: Image.fromarray(create_blurred_mask()),
    "red.jpg": lambda: create_color_image((0, 0, 0), (255, 0, 0)),
    "dark red.jpg": lambda: create_color_image((0, 0, 0), (128, 0, 0)),
    "black on white.jpg": lambda: create_color_image((255, 255, 255), (0, 0, 0)),
    "float.tif": lambda: Image.fromarray(create_blurred_mask() / np.float32(255)),
}


@pytest.mark.parametrize("case_name", LOSSLESS_MASKS)
def test_lossless_masks_read_exactly(tmp_path, case_name):
    LOSSLESS_MASKS[case_name]().save(tmp_path / "m.png")
    assert (read_object_mask(tmp_path / "m.png") == OBJECT_MASK).all()


@pytest.mark.parametrize("name", LOSSY_MASKS)
def test_blurred_and_lossy_masks_read_approximately(tmp_path, name):
    LOSSY_MASKS[name]().save(tmp_path / name)
    assert compute_mask_iou(read_object_mask(tmp_path / name), OBJECT_MASK) > 0.97


def test_object_that_fills_the_image_is_not_background(tmp_path):
    card = np.full((120, 160), 255, np.uint8)
    card[np.ix_([0, 1, -2, -1], [0, 1, -2, -1])] = 0
    Image.fromarray(card).save(tmp_path / "m.png")
    assert (read_object_mask(tmp_path / "m.png") == (card > 0)).all()


def test_jpeg_ringing_is_not_a_second_object(tmp_path):
    disc = cv2.circle(np.zeros((480, 854), np.uint8), (401, 233), 200, 1, -1)
    Image.fromarray(disc).save(tmp_path / "m.jpg")
    assert np.max(Image.open(tmp_path / "m.jpg")) == 2
    assert compute_mask_iou(read_object_mask(tmp_path / "m.jpg"), disc) > 0.97


@given(
    color=st.tuples(st.integers(100, 255), st.integers(0, 255), st.integers(0, 255)),
    quality=st.integers(50, 100),
    radius=st.integers(6, 50),
)
def test_jpeg_mask_of_any_color_is_recovered(tmp_path_factory, color, quality, radius):
    path = tmp_path_factory.mktemp("jpeg") / "m.jpg"
    disc = cv2.circle(np.zeros((240, 320), np.uint8), (150, 111), radius, 1, -1)
    create_color_image((0, 0, 0), color, labels=disc).save(path, quality=quality)
    assert compute_mask_iou(read_object_mask(path), disc) > 1 - 1.5 / radius


@pytest.mark.parametrize(
    ("name", "image", "object_names"),
    [
        ("m.png", create_palette_image(OBJECT_MASK + 2 * SECOND_MASK), ["1", "2"]),
        ("m.png", Image.fromarray(OBJECT_MASK * 100 + SECOND_MASK * 110), ["100", "110"]),
        ("m.jpg", Image.fromarray(OBJECT_MASK * 255 + SECOND_MASK * 128), ["255", "128"]),
        (
            "m.png",
            create_color_image(
                (0, 0, 0, 0),
                (255, 0, 0, 255),
                (0, 0, 128, 255),
                labels=OBJECT_MASK + 2 * SECOND_MASK,
            ),
            ["#ff0000", "000080"],
        ),
    ],
)
def test_multiple_objects_are_listed_and_selectable(tmp_path, name, image, object_names):
    image.save(tmp_path / name)
    with pytest.raises(InputError, match=r"contains 2 objects.*obverse\.object=") as error_info:
        read_object_mask(tmp_path / name, option_name="obverse.object")
    for object_name, expected in zip(object_names, [OBJECT_MASK, SECOND_MASK], strict=True):
        assert object_name in str(error_info.value)
        assert compute_mask_iou(read_object_mask(tmp_path / name, object_name), expected) > 0.97
    with pytest.raises(InputError, match="no object '7'"):
        read_object_mask(tmp_path / name, "7")


@pytest.mark.parametrize(
    ("pixels", "cause"),
    [
        (OBJECT_MASK * 0, "empty"),
        (np.zeros((9, 9, 4), np.uint8), "empty"),
        (OBJECT_MASK * 0 + 1, "whole image"),
        (OBJECT_MASK * 0 + 255, "whole image"),
        (NOISE_IMAGE, "too many colors"),
        (NOISE_IMAGE * OBJECT_MASK[..., None], "too many colors"),
        (NOISE_IMAGE[..., 0] | 255 - 255 * OBJECT_MASK, "too many colors"),
    ],
)
def test_empty_full_and_photographic_masks_are_rejected(tmp_path, pixels, cause):
    Image.fromarray(pixels).save(tmp_path / "m.png")
    with pytest.raises(InputError, match=rf"m\.png.*{cause}"):
        read_object_mask(tmp_path / "m.png")


def write_labelme(path, *shapes, encoding="utf-8"):
    content = {"shapes": shapes, "imageWidth": 160, "imageHeight": 120}
    path.write_text(json.dumps(content, ensure_ascii=False), encoding)
    return path


def test_labelme_shapes_are_rasterized(tmp_path):
    corners = [[10, 10], [90, 20], [60, 100]]
    Image.fromarray(OBJECT_MASK[30:90, 20:120]).save(patch := io.BytesIO(), "PNG")
    path = write_labelme(
        tmp_path / "m.json",
        {"label": "Münze", "points": corners},
        {"label": "card", "shape_type": "rectangle", "points": [[150, 40], [125, 10]]},
        {"label": "disc", "shape_type": "circle", "points": [[50, 50], [50, 80]], "group_id": 1},
        {"label": "disc", "shape_type": "circle", "points": [[9, 9], [9, 12]], "group_id": 2},
        {"label": "tip", "shape_type": "point", "points": [[5, 5]]},
        {
            "label": "ai",
            "shape_type": "mask",
            "points": [[20, 30], [119, 89]],
            "mask": base64.b64encode(patch.getvalue()).decode(),
        },
        encoding="utf-8-sig",
    )
    expected = {
        "Münze": cv2.fillPoly(OBJECT_MASK * 0, [np.array(corners)], 1),
        "card": SECOND_MASK,
        "disc:1": cv2.circle(OBJECT_MASK * 0, (50, 50), 30, 1, -1),
        "ai": OBJECT_MASK,
    }
    for label, mask in expected.items():
        assert compute_mask_iou(read_object_mask(path, label), mask) > 0.95
    with pytest.raises(InputError, match=r"5 objects: Münze.*disc:2"):
        read_object_mask(path)


@pytest.mark.parametrize("text", ["", "[1]", '{"shapes": []}', '{"images": []}'])
def test_non_labelme_json_is_rejected(tmp_path, text):
    (tmp_path / "m.json").write_text(text)
    with pytest.raises(InputError, match="Save it again from LabelMe"):
        read_object_mask(tmp_path / "m.json")


@pytest.mark.parametrize(("shape_type", "x"), [("spline", 1), ("polygon", float("nan"))])
def test_invalid_labelme_shape_is_rejected(tmp_path, shape_type, x):
    shape = {"label": "a", "shape_type": shape_type, "points": [[x, 1], [50, 9], [9, 50]]}
    with pytest.raises(InputError, match="valid shapes"):
        read_object_mask(write_labelme(tmp_path / "m.json", shape))


def test_read_labels_preserves_values(tmp_path):
    labels = OBJECT_MASK + 2 * SECOND_MASK
    (tmp_path / "encoded.png").write_bytes(encode_labels(labels))
    assert (read_labels(tmp_path / "encoded.png") == labels).all()
    labels = labels + 255 * BOUNDARY_MASK
    for mode in ("L", "LA", "RGB", "I;16"):
        Image.fromarray(labels).convert(mode).save(tmp_path / "m.png")
        assert (read_labels(tmp_path / "m.png") == labels).all(), mode


@pytest.mark.parametrize("name", ["blurred.png", "blurred alpha.png", "white.jpg", "red.jpg"])
def test_single_object_reads_as_binary_labels(tmp_path, name):
    LOSSY_MASKS[name]().save(tmp_path / name)
    labels = read_labels(tmp_path / name)
    assert set(np.unique(labels)) == {0, 255} and compute_mask_iou(labels, OBJECT_MASK) > 0.97


def test_adjacent_16_bit_instance_ids_are_separate_objects(tmp_path):
    ids = OBJECT_MASK * np.uint16(26001) + SECOND_MASK * np.uint16(26002)
    Image.fromarray(ids).save(path := tmp_path / "ids.png")
    with pytest.raises(InputError, match="contains 2 objects"):
        read_object_mask(path)
    np.testing.assert_array_equal(read_object_mask(path, "2"), SECOND_MASK)
