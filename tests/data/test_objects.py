import json

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as rle

from coinkeras.data.datasets.object_track import ObjectTrack, split_object_tracks
from coinkeras.data.datasets.objects import read_objects
from coinkeras.errors import InputError
from tests.media import compute_mask_iou, draw_disc_labels, render_labels


def write_image(path, values=None, palette=False):
    """Write a 4×2 gray image or, given `values`, a mask with two rows of them."""
    path.parent.mkdir(parents=True, exist_ok=True)
    image = Image.fromarray(np.array([values or [128] * 4] * 2, np.uint8))
    if palette:
        image.putpalette(list(range(255, -1, -1)) * 3)
    image.save(path)


def get_first_label_rows(tracks):
    return {track.name: [labels[0].tolist() for _, labels in track] for track in tracks}


def write_davis(root, edition, line, masks, palette=False):
    for index, mask in enumerate(masks):
        write_image(root / f"JPEGImages/480p/cat/{index:05}.jpg")
        write_image(root / f"Annotations/480p/cat/{index:05}.png", mask, palette)
    (root / "ImageSets" / edition).mkdir(parents=True)
    (root / "ImageSets" / edition / "train.txt").write_text(line)


def test_davis_2016_is_binary(tmp_path):
    line = "/JPEGImages/480p/cat/00000.jpg /Annotations/480p/cat/00000.png \n"
    write_davis(tmp_path, "480p", line, [[0, 255, 255, 0], [0, 0, 0, 0]])
    (track,) = read_objects(tmp_path)
    assert track.is_ordered
    assert get_first_label_rows([track]) == {"cat": [[0, 3, 3, 0], [0, 0, 0, 0]]}
    with pytest.raises(InputError, match="no split 'val'"):
        read_objects(tmp_path, "val")


def test_davis_2017_has_a_track_for_each_object(tmp_path):
    write_davis(tmp_path, "2017", "cat\n", [[0, 1, 2, 255]], palette=True)
    assert get_first_label_rows(read_objects(tmp_path)) == {
        "cat/1": [[0, 3, 0, 255]],
        "cat/2": [[0, 0, 3, 255]],
    }


@pytest.mark.parametrize(
    ("annotation_file", "directory"),
    [("instances.json", "images"), ("annotations/instances_train2017.json", "train2017")],
)
def test_coco_polygons_and_run_lengths_are_decoded(tmp_path, annotation_file, directory):
    write_image(tmp_path / directory / "a.jpg")
    compressed_rle = rle.encode(np.asfortranarray([[1, 0, 0, 1]] * 2, np.uint8))
    shapes = [
        [[1, 0, 3, 0, 3, 2, 1, 2]],
        {"size": [2, 4], "counts": [6, 2]},
        compressed_rle | {"counts": compressed_rle["counts"].decode()},
    ]
    shared_fields = {"image_id": 9, "category_id": 5}
    instances = [
        shared_fields | {"id": index, "segmentation": shape} for index, shape in enumerate(shapes)
    ]
    instances += [instances[0] | {"iscrowd": 1}, shared_fields | {"id": 7, "bbox": [0, 0, 1, 1]}]
    images = [{"id": 9, "file_name": "a.jpg", "height": 2, "width": 4}]
    data = {"images": images, "annotations": instances, "categories": [{"id": 5, "name": "mug"}]}
    (tmp_path / annotation_file).parent.mkdir(exist_ok=True)
    (tmp_path / annotation_file).write_text(json.dumps(data))
    assert get_first_label_rows(read_objects(tmp_path)) == {
        "mug/0": [[0, 3, 3, 0]],
        "mug/1": [[0, 0, 0, 3]],
        "mug/2": [[3, 0, 0, 3]],
    }
    (tmp_path / annotation_file).write_text("{}")
    with pytest.raises(InputError, match="not in COCO's format"):
        read_objects(tmp_path)


@pytest.mark.parametrize(
    ("masks", "expected"),
    [
        ([[0, 255, 0, 0], [0, 0, 0, 0]], [[0, 3, 0, 0], [0, 0, 0, 0]]),
        ([[0, 255, 0, 0], [0, 1, 2, 0]], [[0, 255, 0, 0], [0, 1, 2, 0]]),
    ],
)
def test_255_is_ignore_unless_all_masks_are_binary(tmp_path, masks, expected):
    for name, mask in zip(("2", "10"), masks, strict=True):
        write_image(tmp_path / f"images/{name}.JPG")
        write_image(tmp_path / f"masks/{name}.png", mask)
    (tmp_path / "images/.DS_Store").touch()
    assert get_first_label_rows(read_objects(tmp_path)) == {tmp_path.name: expected}


def test_each_subdirectory_is_an_object(tmp_path):
    for name, mask in (("card", [1, 0, 0, 0]), ("coin", [0, 2, 0, 0])):
        write_image(tmp_path / f"images/{name}/a.jpg")
        write_image(tmp_path / f"masks/{name}/a.png", mask)
    assert get_first_label_rows(read_objects(tmp_path)) == {
        "card": [[1, 0, 0, 0]],
        "coin": [[0, 2, 0, 0]],
    }


@pytest.mark.parametrize(
    ("name", "mask", "message"),
    [
        ("b.png", [0, 1, 0, 0], r"a\.jpg has no mask"),
        ("a.png", [0, 1, 7, 0], r"a\.png contains the value 7"),
        ("a.png", [0, 0, 0, 0], "Every mask .* is empty"),
        ("a.png", [0, 1, 0], r"a\.png is 3×2 but .*a\.jpg is 4×2"),
    ],
)
def test_invalid_mask_directory_is_rejected_before_training(tmp_path, name, mask, message):
    write_image(tmp_path / "images/a.jpg")
    write_image(tmp_path / "masks" / name, mask)
    with pytest.raises(InputError, match=message):
        read_objects(tmp_path)


def test_unknown_layout_is_rejected(tmp_path):
    with pytest.raises(InputError, match="needs images/ and masks/"):
        read_objects(tmp_path)


@pytest.mark.parametrize(
    ("object_count", "image_count", "validation_count"), [(16, 2, 4), (2, 17, 4), (1, 3, 0)]
)
def test_holdout_split_partitions_the_images(object_count, image_count, validation_count):
    tracks = [
        ObjectTrack(str(index), [(index, j) for j in range(image_count)])
        for index in range(object_count)
    ]
    splits = [
        [reader for track in split for reader in track.readers]
        for split in split_object_tracks(tracks)
    ]
    assert len(splits[1]) == validation_count
    assert sorted(splits[0] + splits[1]) == [reader for track in tracks for reader in track.readers]


def test_training_masks_accept_the_same_encodings_as_prompt_masks(tmp_path):
    object_mask = draw_disc_labels(0)
    white_first = Image.fromarray(1 - object_mask)
    white_first.putpalette([255, 255, 255, 0, 0, 0])
    black_on_white = Image.fromarray(255 - 255 * object_mask)
    masks = {"a.png": white_first, "b.png": black_on_white, "c.jpg": black_on_white}
    for directory in ("images", "masks"):
        (tmp_path / directory).mkdir()
    for name, mask in masks.items():
        mask.save(tmp_path / "masks" / name)
    circle = {"shape_type": "circle", "points": [[20, 24], [32, 24]]}
    for name, label in {"d": "coin", "e": "reverse"}.items():
        shapes = {"shapes": [circle | {"label": label}], "imageWidth": 96, "imageHeight": 64}
        (tmp_path / f"masks/{name}.json").write_text(json.dumps(shapes))
    for name in "abcde":
        Image.fromarray(render_labels(object_mask)).save(tmp_path / f"images/{name}.jpg")
    (track,) = read_objects(tmp_path)
    assert [labels.max() for _, labels in track] == [3, 3, 3, 3, 2]
    assert min(compute_mask_iou(labels, object_mask) for _, labels in track) > 0.85
