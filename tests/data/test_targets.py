import json

import numpy as np
import pytest
from PIL import Image

from coinkeras.data import targets
from coinkeras.data.annotation import Annotation
from coinkeras.data.targets import list_targets, read_views
from coinkeras.errors import InputError

IMAGE = np.random.default_rng(0).integers(256, size=(30, 40, 3), dtype=np.uint8)


def write_image(path, pixels=IMAGE):
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(pixels).save(path)
    return path


def test_subdirectories_and_top_level_images_are_targets(tmp_path):
    for name in ("mug/10.png", "mug/2.PNG", "mug/._2.png", "mug.png", "Schüssel (1).jpg"):
        write_image(tmp_path / name)
    for name in ("__MACOSX", ".thumbnails"):
        (tmp_path / name).mkdir()
    (tmp_path / "Thumbs.db").touch()
    names = {name: [path.name for path in paths] for name, paths in list_targets(tmp_path).items()}
    assert names == {"mug": ["2.PNG", "10.png", "mug.png"], "Schüssel (1)": ["Schüssel (1).jpg"]}
    assert list(list_targets(tmp_path / "mug.png")) == ["mug"]


@pytest.mark.parametrize("limit", ["MAX_TARGETS", "MAX_VIEWS", "MAX_TOTAL_VIEWS"])
def test_count_limits_are_enforced(limit, tmp_path, monkeypatch):
    for name in ("mug/1.png", "mug/2.png", "cup.png"):
        write_image(tmp_path / name)
    monkeypatch.setattr(targets, limit, 1)
    with pytest.raises(InputError, match=r"(at most|limit of) 1\."):
        list_targets(tmp_path)


def test_sidecar_box_crops_the_view(tmp_path):
    (tmp_path / "a.json").write_text('{"box": [-3, 5, 20, 10.2]}')
    (view,) = read_views(write_image(tmp_path / "a.png"), "mug")
    np.testing.assert_array_equal(view[..., :3], IMAGE[5:15, :17])


def test_labelme_shape_is_selected_by_target_name(tmp_path):
    corners = {"cup": [[0, 0], [8, 8]], "mug": [[10, 5], [19, 24]]}
    shapes = [
        {"label": label, "points": points, "shape_type": "rectangle"}
        for label, points in corners.items()
    ]
    annotation = {"imageWidth": 40, "imageHeight": 30, "shapes": shapes}
    (tmp_path / "a.json").write_text(json.dumps(annotation))
    alpha = read_views(write_image(tmp_path / "a.png"), "mug")[0][..., 3]
    assert alpha[5:25, 10:20].all()
    assert np.count_nonzero(alpha) == 200
    with pytest.raises(InputError, match="annotates cup, mug"):
        read_views(tmp_path / "a.png", "bowl")


@pytest.mark.parametrize(
    "annotation",
    [
        '{"box": [50, 0, 9, 9]}',
        '{"box": [30, 20, 30, 30]}',
        '{"box": [1, 2]}',
        '{"box": [0, 0, NaN, 9]}',
        "[]",
        "{",
        "{}",
    ],
)
def test_invalid_annotation_error_names_the_file(annotation, tmp_path):
    (tmp_path / "a.json").write_text(annotation)
    with pytest.raises(InputError, match=r"a\.json"):
        read_views(write_image(tmp_path / "a.png"), "mug")


def test_transparent_view_is_rejected(tmp_path):
    with pytest.raises(InputError, match="shows nothing"):
        read_views(write_image(tmp_path / "a.png", np.zeros((9, 9, 4), np.uint8)), "mug")


def test_each_labelme_instance_is_a_view(tmp_path):
    corners = [[[0, 0], [7, 7]], [[10, 5], [19, 24]]]
    shapes = [{"label": "Mug", "points": x, "shape_type": "rectangle"} for x in corners]
    shapes.append({"label": "cup", "points": [[30, 0], [39, 9]], "shape_type": "rectangle"})
    annotation = {"imageWidth": 40, "imageHeight": 30, "shapes": shapes}
    (tmp_path / "a.json").write_text(json.dumps(annotation))
    views = read_views(write_image(tmp_path / "a.png"), "mug")
    assert [np.count_nonzero(view[..., 3]) for view in views] == [64, 200]


@pytest.mark.parametrize(
    ("pattern", "names", "expected"),
    [
        ("{name}_target_{index}", ["red_bull", "tea"], ["red_bull", "tea"]),
        ("{name}", ["red_bull", "tea"], ["red_bull", "tea"]),
        ("{name}", ["0", "1"], ["target_0", "target_1"]),
        ("{name}{index}", ["front", "back"], ["target_0", "target_1"]),
    ],
)
def test_tdid_directories_hold_one_view_of_each_target(pattern, names, expected, tmp_path):
    for index in range(2):
        for name in names:
            write_image(tmp_path / f"target_{index}/{pattern.format(name=name, index=index)}.png")
    counts = {name: len(paths) for name, paths in list_targets(tmp_path).items()}
    assert counts == dict.fromkeys(expected, 2)


def test_mask_of_probabilities_is_thresholded():
    mask = np.full(IMAGE.shape[:2], 0.02)
    mask[5:15, 10:30] = 0.98
    view = targets.convert_to_view(Annotation(IMAGE, mask), "The view")
    np.testing.assert_array_equal(view[..., 3] > 0, mask > 0.5)
