import json
import shutil
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps
from pycocotools import mask as rle

from coinkeras.data.datasets.asset_pool import read_asset_pool
from coinkeras.data.datasets.dataset import SKIPPED_BOX_ONLY, SKIPPED_CROWD
from coinkeras.data.datasets.instance_views import write_instance_views
from coinkeras.data.datasets.objects import read_objects
from coinkeras.data.datasets.reader import read_dataset
from coinkeras.data.datasets.scenes import SKIPPED_MISSING_IMAGE, SKIPPED_UNLABELED_IMAGE
from coinkeras.data.labelme import SKIPPED_NO_AREA
from coinkeras.data.output_directory import OutputDirectory
from coinkeras.data.targets import list_targets
from coinkeras.errors import InputError
from tests import exports
from tests.exports import SCENES, create_coco, create_labelme, get_box, write_coco, write_file
from tests.media import compute_mask_iou

INSTANCES = [instance for scene in SCENES.values() for instance in scene]
MASKS = [exports.draw_polygon(polygon) for _, polygon in INSTANCES]


def list_labels(dataset):
    return [label for scene in dataset.scenes for label in scene.labels]


def encode_run_lengths(mask):
    """Return uncompressed COCO run lengths, as CVAT writes them."""
    changes = np.flatnonzero(np.diff(mask.ravel("F"), prepend=False))
    return {"size": mask.shape, "counts": np.diff([0, *changes, mask.size]).tolist()}


@pytest.mark.parametrize("write_export", exports.EXPORT_WRITERS)
def test_every_export_gives_the_same_instances(tmp_path, write_export):
    write_export(tmp_path)
    write_file(tmp_path / "README.roboflow.txt", "Exported today.")
    exports.write_images(tmp_path / "targets/coin")
    dataset = read_dataset(tmp_path)
    assert [scene.path.name for scene in dataset.scenes] == ["a.jpg", "b.jpg"]
    assert not dataset.skipped and all(path.is_file() for path in dataset.files)
    assert [label.target for label in list_labels(dataset)] == [name for name, _ in INSTANCES]
    for label, (_, polygon) in zip(list_labels(dataset), INSTANCES, strict=True):
        assert label.box == pytest.approx(get_box(polygon), abs=1)
    assert [loader().labels.max() for loader in read_asset_pool([tmp_path]).image_loaders] == [2, 1]
    if write_export.__name__.endswith("boxes"):
        with pytest.raises(InputError, match=f"no image with a mask.*3 × {SKIPPED_BOX_ONLY}"):
            read_objects(tmp_path)
    else:
        for track, mask in zip(read_objects(tmp_path), MASKS, strict=True):
            assert compute_mask_iou(track[0][1], mask) > 0.88


@pytest.mark.parametrize("layout", ["coco", "yolo", "voc", "labelme"])
def test_exports_of_supervision_are_read(tmp_path, layout):
    sv = pytest.importorskip("supervision")
    exports.write_images(tmp_path / "source", ["a"])
    masks, path, root = np.array(MASKS), str(tmp_path / "source/a.jpg"), tmp_path / "set"
    detections = sv.Detections(sv.mask_to_xyxy(masks), masks, class_id=np.array([0, 0, 1]))
    source = sv.DetectionDataset(list(exports.NAMES), [path], {path: detections})
    write_export, *names = {
        "coco": (source.as_coco, "train", "train/_annotations.coco.json"),
        "yolo": (source.as_yolo, "train/images", "train/labels", "data.yaml"),
        "voc": (source.as_pascal_voc, "images", "Annotations"),
        "labelme": (source.as_labelme, "images", "annotations"),
    }[layout]
    write_export(*(str(root / name) for name in names))
    dataset = read_dataset(root)
    assert dataset.layout == layout
    for label, (name, polygon) in zip(list_labels(dataset), INSTANCES, strict=True):
        assert label.target == name and label.box == pytest.approx(get_box(polygon), abs=3)


@pytest.mark.parametrize(
    ("subsets", "split", "expected"),
    [
        (["default"], "val", "default"),
        (["Train"], "val", "Train"),
        (["Train", "Validation", "Test"], "val", "Validation"),
        (["train2014", "train2017"], "train2017", "train2017"),
        (["val2017"], "train", None),
        (["default"], "test", None),
        (["kitchen", "office"], "train", None),
    ],
)
def test_split_is_matched_or_the_choices_are_listed(tmp_path, subsets, split, expected):
    for name in subsets:
        write_coco(tmp_path, f"annotations/instances_{name}.json", f"images/{name}")
    if expected:
        assert read_dataset(tmp_path, split).scenes[0].path.parent.name == expected
    else:
        with pytest.raises(InputError, match=f"data.split to one of: {subsets[0]}"):
            read_dataset(tmp_path, split)


def test_mask_directory_with_splits_gives_only_the_requested_one(tmp_path):
    for split, names in {"train": "ab", "val": "c"}.items():
        exports.write_images(tmp_path / "images" / split, names)
        (tmp_path / "masks" / split).mkdir(parents=True)
        for name in (*names, "orphan"):
            Image.fromarray(MASKS[0]).save(tmp_path / "masks" / split / f"{name}.png")
    summary = read_dataset(tmp_path).summarize()
    assert (summary["image_count"], summary["skipped"]) == (2, {SKIPPED_MISSING_IMAGE: 1})


@pytest.mark.parametrize(
    ("fields", "is_ignored"),
    [
        ({"iscrowd": "0"}, False),
        ({"iscrowd": None}, False),
        ({"iscrowd": 1, "attributes": {"occluded": False}}, False),  # A brush mask from CVAT.
        ({"iscrowd": 1, "attributes": {"occluded": False, "is_crowd": True}}, True),
        ({"iscrowd": "1"}, True),
        ({"ignore": 1}, True),
    ],
)
def test_only_true_crowds_are_ignored(tmp_path, fields, is_ignored):
    write_coco(tmp_path, content=create_coco(segmentation=encode_run_lengths(MASKS[0]), **fields))
    dataset = read_dataset(tmp_path)
    if is_ignored:
        for select_labels in (dataset.select_masks, lambda: dataset.select_targets(exports.NAMES)):
            with pytest.raises(InputError, match=f"3 × {SKIPPED_CROWD}"):
                select_labels()
    else:
        assert ((dataset.select_masks().tracks[0][0][1] > 0) == MASKS[0]).all()


def test_unused_items_are_counted_and_names_match_loosely(tmp_path):
    content = create_coco()
    first_entry = content["annotations"][0]
    first_entry["segmentation"].insert(0, [1, 1, 2, 2])
    content["images"].append({"id": 7, "file_name": "missing.jpg"})
    content["annotations"] += [
        first_entry | {"image_id": 8},
        first_entry | {"bbox": [5, 5, 0, 9], "segmentation": []},
        first_entry | {"bbox": [90, 5, 9, 9]},
    ]
    write_coco(tmp_path, content=content)
    exports.write_images(tmp_path / "images", ["unlisted"])
    assert compute_mask_iou(read_objects(tmp_path)[0][0][1], MASKS[0]) > 0.95
    dataset = read_dataset(tmp_path).select_targets(["twix_bar"])
    assert [label.target for label in list_labels(dataset)] == ["twix_bar"]
    assert dataset.summarize()["skipped"] == {
        SKIPPED_MISSING_IMAGE: 1,
        SKIPPED_UNLABELED_IMAGE: 1,
        SKIPPED_NO_AREA: 1,
        "annotation outside its image": 1,
        "annotation with an unknown image_id or category_id": 1,
        "annotation of 'coin', which is not a target": 2,
    }


@pytest.mark.parametrize("orientation", range(2, 9))
@pytest.mark.parametrize("has_run_lengths", [False, True])
def test_labels_in_stored_pixels_follow_the_exif_orientation(
    tmp_path, orientation, has_run_lengths
):
    fields = {"segmentation": encode_run_lengths(MASKS[0])} if has_run_lengths else {}
    write_coco(tmp_path, content=create_coco(**fields))
    # The size of b.jpg shows which pixels the file refers to, even if that of a.jpg does not.
    for name, value in {"a": orientation, "b": 6}.items():
        (exif := Image.Exif())[274] = value
        Image.fromarray(MASKS[0] * np.uint8(255)).save(tmp_path / f"images/{name}.jpg", exif=exif)
    with Image.open(tmp_path / "images/a.jpg") as image:
        expected_mask = np.array(ImageOps.exif_transpose(image)) > 127
    expected_box = rle.toBbox(rle.encode(np.asfortranarray(expected_mask)))
    assert list_labels(read_dataset(tmp_path))[0].box == pytest.approx(expected_box, abs=1)
    assert compute_mask_iou(read_objects(tmp_path)[0][0][1], expected_mask) > 0.95


@pytest.mark.parametrize("is_label_studio", [False, True])
def test_labels_in_displayed_pixels_are_not_rotated_again(tmp_path, is_label_studio):
    content = create_coco()
    if is_label_studio:  # It converts percentages to pixels with the stored size.
        content["info"] = {"contributor": "Label Studio"}
        content["images"][0] |= {"width": 60, "height": 80}
        content["annotations"][0]["segmentation"] = [
            np.multiply(INSTANCES[0][1], (60 / 80, 80 / 60)).ravel().tolist()
        ]
    write_coco(tmp_path, content=content)
    (exif := Image.Exif())[274] = 6
    Image.new("RGB", (60, 80)).save(tmp_path / "images/a.jpg", exif=exif)
    assert compute_mask_iou(read_objects(tmp_path)[0][0][1], MASKS[0]) > 0.95


def test_labelme_groups_keep_their_side_and_background_shapes_erase(tmp_path):
    (_, first), (_, second), _ = INSTANCES
    shapes = [
        {"label": "Obverse", "points": first, "group_id": 1},
        {"label": "Obverse", "points": second, "group_id": 1},
        {"label": "Obverse", "points": first, "group_id": 2},
        {"label": " reverse", "points": second},
        {"label": "_background_", "points": [[0, 0], [80, 20]], "shape_type": "rectangle"},
        {"label": "coin", "points": [[0, 0], [9, 9]], "shape_type": "rectangle"},
        {"label": "tip", "points": [[5, 5]], "shape_type": "point"},
    ]
    exports.write_images(tmp_path / "images", ["a"])
    write_file(tmp_path / "masks/a.json", create_labelme(shapes))
    for layout in ("masks", "labelme"):
        if layout == "labelme":
            shutil.move(tmp_path / "masks/a.json", tmp_path / "images")
            (tmp_path / "masks").rmdir()
        dataset = read_dataset(tmp_path).select_masks()
        assert (dataset.layout, dataset.skipped) == (
            layout,
            {SKIPPED_NO_AREA: 1, SKIPPED_BOX_ONLY: 1},
        )
        label_maps = [labels for _, labels in dataset.tracks[0]]
        assert [labels.max() for labels in label_maps] == [1, 1, 2]
        expected_mask = (MASKS[0] | MASKS[1]) & (np.arange(60) >= 20)[:, None]
        assert compute_mask_iou(label_maps[0], expected_mask) > 0.88


def test_cvat_shapes_are_rotated_and_decoded(tmp_path):
    shapes = """<box label="a" xtl="20" ytl="25" xbr="60" ybr="35" rotation="90"/>
        <ellipse label="a" cx="40" cy="30" rx="20" ry="5" rotation="45"/>
        <mask label="a" left="4" top="2" width="3" height="2" rle="1, 3, 2"/>
        <polyline label="a" points="1,1;9,9"/>"""
    image = f'<image name="a.jpg" width="80" height="60">{shapes}</image>'
    write_file(tmp_path / "annotations.xml", f"<annotations>{image}</annotations>")
    exports.write_images(tmp_path / "images", ["a"])
    box, ellipse, mask = list_labels(dataset := read_dataset(tmp_path))
    assert box.box == pytest.approx((35, 10, 10, 40)) and dataset.skipped == {SKIPPED_NO_AREA: 1}
    assert ellipse.draw_mask(60, 80)[[40, 20], 50].tolist() == [True, False]  # Clockwise.
    assert np.argwhere(mask.draw_mask(60, 80)).tolist() == [[2, 5], [2, 6], [3, 4]]
    attributes = {"occluded": False, "rotation": 90.0}
    write_coco(
        tmp_path, content=create_coco(bbox=[20, 25, 40, 10], segmentation=[], attributes=attributes)
    )
    assert list_labels(read_dataset(tmp_path))[0].box == pytest.approx(box.box)


@pytest.mark.parametrize(
    ("line", "config"), [("0 .5 .5 .25 .5 7", ""), ("0 .5 .5 .25 .5 .1 .1 2", "kpt_shape: [1, 3]")]
)
def test_yolo_track_ids_and_keypoints_are_not_polygon_points(tmp_path, line, config):
    exports.write_images(tmp_path / "images")
    write_file(tmp_path / "data.yaml", f"names: [coin]\n{config}")
    for name in ("a", "orphan"):
        write_file(tmp_path / f"labels/{name}.txt", line)
    (label,) = list_labels(dataset := read_dataset(tmp_path))
    assert (label.box, label.segmentation) == ((30, 15, 20, 30), None)
    assert len(dataset.scenes) == 2 and dataset.skipped == {SKIPPED_MISSING_IMAGE: 1}


@pytest.mark.parametrize(
    ("write_export", "name", "content", "message"),
    [
        (write_coco, "instances.json", "[" * 10**6, "nested too deeply"),
        (write_coco, "instances.json", '{"images": [], "images": []}', "'images' occurs twice"),
        (write_coco, "instances.json", create_coco(iscrowd="maybe"), "not 0 or 1"),
        (
            write_coco,
            "instances.json",
            create_coco(segmentation=[[0, 0, 1e12, 0, 5, 5]]),
            "coordinate",
        ),
        (write_coco, "instances.json", create_coco("other-"), "Export it with its images"),
        (
            write_coco,
            "instances.json",
            create_coco() | {"categories": [{"id": 0, "name": None}]},
            "no name",
        ),
        (write_coco, "images/a.jpg", "", "a.jpg is damaged"),
        (
            exports.write_flat_labelme,
            "a.json",
            create_labelme([]) | {"imageWidth": 40},
            "are for 40×60",
        ),
        (
            exports.write_label_studio_yolo,
            "labels/a.txt",
            "0 40 30 20 20",
            "Line 1 .*not normalized",
        ),
        (
            exports.write_label_studio_yolo,
            "labels/a.txt",
            "\n2 .5 .5 .1 .1",
            "Line 2 .*class 2 has no name",
        ),
        (exports.write_roboflow_yolo, "data.yaml", "names: [", "not a YOLO dataset file"),
        (exports.write_cvat_xml, "annotations.xml", "<annotations>", "not in the CVAT format"),
        (exports.write_images, "export.zip", "", "Extract export.zip"),
        (lambda root: write_coco(root / "unzipped"), "notes.txt", "", "data.root=.*unzipped"),
    ],
    ids=lambda value: str(getattr(value, "__name__", value))[:20],
)
def test_invalid_export_gets_one_line(tmp_path, write_export, name, content, message):
    write_export(tmp_path)
    write_file(tmp_path / name, content)
    with pytest.raises(InputError, match=message):
        read_dataset(tmp_path)


def test_class_names_that_yaml_could_convert_stay_text(tmp_path):
    exports.write_label_studio_yolo(tmp_path)
    write_file(tmp_path / "data.yaml", "names: [no, 007]")
    assert [label.target for label in list_labels(read_dataset(tmp_path))] == ["no", "no", "007"]


def test_unrelated_files_do_not_change_what_is_read(tmp_path):
    exports.write_flat_labelme(tmp_path / "shapes")
    write_file(tmp_path / "shapes/classes.txt", "coin")
    write_file(tmp_path / "shapes/template.xml", "<View/>")
    assert read_dataset(tmp_path / "shapes").layout == "labelme"
    exports.write_labelimg_boxes(tmp_path / "boxes")
    with OutputDirectory(tmp_path / "boxes/scores", []) as output:
        output.write_bytes("timeline.png", b"")
    assert len(read_dataset(tmp_path / "boxes").scenes) == 2


def test_one_yolo_split_as_the_root_keeps_its_class_names(tmp_path):
    exports.write_roboflow_yolo(tmp_path)
    assert {label.target for label in list_labels(read_dataset(tmp_path / "valid"))} == {
        *exports.NAMES
    }


JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-3, 99) | st.floats() | st.text("0a/.", max_size=3),
    lambda values: (
        st.lists(values, max_size=6) | st.dictionaries(st.sampled_from(["size", "counts"]), values)
    ),
    max_leaves=8,
)


@settings(max_examples=100)
@given(data=st.data(), value=JSON_VALUES, is_coco=st.booleans())
def test_any_wrong_field_is_read_or_gets_an_input_error(tmp_path_factory, data, value, is_coco):
    root = tmp_path_factory.mktemp("export")
    (write_coco if is_coco else exports.write_flat_labelme)(root)
    path = root / ("instances.json" if is_coco else "a.json")
    parent = content = json.loads(path.read_text())
    while True:
        key = data.draw(
            st.sampled_from(list(parent) if isinstance(parent, dict) else range(len(parent)))
        )
        if not isinstance(parent[key], dict | list) or data.draw(st.integers(0, 3)) == 3:
            break
        parent = parent[key]
    parent[key] = value
    write_file(path, content)
    with suppress(InputError):
        for track in read_objects(root):
            assert track[0][1].shape == (60, 80)


def test_avd_has_the_authors_split_of_rooms(tmp_path):
    write_file(tmp_path / "instance_id_map.txt", "coin 1\n")
    for room in ("Home_001_1", "Home_002_1", "Home_003_1", "Home_007_1"):
        exports.write_images(tmp_path / room / "jpg_rgb", ["a"])
        write_file(
            tmp_path / room / "annotations.json",
            {"a.jpg": {"bounding_boxes": [[1, 1, 9, 9, 1, 1]]}},
        )
    expected_rooms = {"train": "23", "val": "1", "train2": "12", "test3": "2", "all": "1237"}
    for split, rooms in expected_rooms.items():
        dataset = read_dataset(tmp_path, split)
        assert "".join(scene.path.parts[-3][7] for scene in dataset.scenes) == rooms
        assert dataset.skipped.total() == 4 - len(rooms)


def test_no_scored_image_gives_a_view(tmp_path):
    exports.write_roboflow_coco(tmp_path / "set")
    (views := tmp_path / "views").mkdir()
    dataset, sources = write_instance_views(read_dataset(tmp_path / "set", "val"), views)
    assert len(dataset.scenes) == 2 and sources["coin"] == [str(tmp_path / "set/train/a.jpg")] * 2
    alpha = np.array(Image.open(list_targets(views)["Twix Bar"][0]))[..., 3]
    assert compute_mask_iou(alpha, MASKS[2][12:50, 10:70]) > 0.95
    shutil.rmtree(tmp_path / "set/train")
    with pytest.raises(InputError, match=r"2 × image that gave a target's view\. Add targets/"):
        write_instance_views(read_dataset(tmp_path / "set", "val"), views)
