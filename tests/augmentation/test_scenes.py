import json
import pickle
import runpy
import shutil
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

from coinkeras.augmentation.scenes.assets import read_scene_assets
from coinkeras.augmentation.scenes.body import Body, Texture
from coinkeras.augmentation.scenes.layer import Layer, Trajectory
from coinkeras.augmentation.scenes.prompts import sample_prompts
from coinkeras.augmentation.scenes.sampling import sample_scene
from coinkeras.data.corners import rasterize_corners, validate_corners
from coinkeras.data.datasets.clips import read_clips
from coinkeras.errors import InputError

EXPECTED_TAGS = set(
    """coin card book sign note board key food textureless cutout equal_sides attached_parts bending
    small_tilt still flip toss spin edge_on near_flip sudden_move exit hidden_flip border_cut
    scene_cut moving_camera tracking_shot low_frame_rate high_frame_rate hand release rider
    touching_object passing_object split support clutter moving_clutter unrelated_object
    distractor identical_distractor similar_distractor distractor_stays distractor_touches
    distractor_crosses distractor_moves held_distractor stack
    cluttered_background textureless_table table_edge
    same_color_background video_background shadow cast_shadows reflection glare backlight
    exposure_change motion_blur defocus noise compression grayscale""".split()
)


def write_image(path, rng, has_alpha):
    image = cv2.resize(rng.integers(256, size=(6, 8, 3), dtype=np.uint8), (96, 72))
    if has_alpha:
        alpha = cv2.ellipse(np.zeros((72, 96), np.uint8), (48, 36), (44, 32), 0, 0, 360, 255, -1)
        image = np.dstack([image, alpha])
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(path), image)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root, rng = tmp_path_factory.mktemp("train"), np.random.default_rng(0)
    images, annotations = [], []
    for index in range(24):
        for name in ("coco/images/{}", "davis2017/JPEGImages/480p/{}/0"):
            write_image(root / f"{name.format(index)}.png", rng, has_alpha=False)
        for name in (
            "hands/{}",
            "cards/{}",
            "world-coins/{}-a",
            "world-coins/{}-b",
            "objects/shoe-{}/0",
            "objects/shoe-{}/1",
        ):
            write_image(root / f"{name.format(index)}.png", rng, has_alpha=True)
        images.append({"id": index, "file_name": f"{index}.png", "width": 96, "height": 72})
        annotations.append(
            {"image_id": index, "category_id": 1, "area": 2000, "bbox": [10, 10, 70, 50]}
            | {"segmentation": [[10, 10, 80, 20, 60, 60, 20, 50]]}
        )
    content = {"images": images, "annotations": annotations}
    content["categories"] = [{"id": 1, "name": "person"}]
    (root / "coco/instances.json").write_text(json.dumps(content))
    return root


@pytest.fixture(scope="module")
def assets(root):
    return read_scene_assets(root, "train")


def isolate_target(scene, target):
    return replace(scene, layers=(target,), target=target)


def test_splits_are_disjoint_and_complete(root, assets):
    validation = read_scene_assets(root, "validation")
    for name, total in (("images", 24), ("cards", 24), ("objects", 48), ("people", 24)):
        first, second = (
            {image.tobytes() for image in getattr(split, name)} for split in (assets, validation)
        )
        assert 0 < len(second) < len(first)
        assert not first & second
        assert len(first | second) == total
    assert len(assets.coins) + len(validation.coins) == 24


def test_scenes_render_from_a_single_asset_image(root, tmp_path):
    with pytest.raises(InputError, match="no train images"):
        read_scene_assets(tmp_path, "train")
    write_image(tmp_path / "coco/images/1.png", np.random.default_rng(0), has_alpha=False)
    shutil.copy(root / "coco/instances.json", tmp_path / "coco")
    subset = read_scene_assets(tmp_path, "train")
    assert (len(subset.images), len(subset.instances)) == (1, 1)
    subset = replace(subset, instances=(), people=())
    for seed in range(30):
        scene = sample_scene(subset, np.random.default_rng(seed), 1)
        assert scene.render_frame(0, size=(32, 24)).image.shape == (24, 32, 3)


@pytest.mark.parametrize("side_index", [0, 1])
def test_corners_are_those_of_the_rendered_side_clockwise_from_its_top_left(assets, side_index):
    scene = sample_scene(assets, np.random.default_rng(0), 1, "postcard", (320, 240))
    texture = np.full((60, 90, 4), 255, np.uint8)
    texture[:20, :20, :3] = 0
    body = Body(Texture(texture), Texture(texture[:, ::-1].copy()))
    layer = Layer(body, Trajectory(160 + 120j, 150, 0.3, 0.5, 0.4 + np.pi * side_index))
    scene = replace(scene, layers=(layer,), target=layer)
    frame, corners = scene.render_frame(0), scene.get_corners(0)
    assert frame.side_index == side_index
    is_inside = rasterize_corners(validate_corners(corners, (240, 320), "corners"), (240, 320))
    assert (is_inside != (frame.alpha > 127)).sum() < 0.01 * is_inside.sum()
    columns, rows = (0.85 * corners + 0.15 * corners.mean(0)).astype(int).T
    assert frame.image[rows, columns].sum(-1).argmin() == 0


def test_rendering_is_deterministic_and_stateless(assets):
    copied_assets = pickle.loads(pickle.dumps(assets))
    for seed in range(5):
        first = sample_scene(assets, np.random.default_rng(seed), 6)
        second = sample_scene(copied_assets, np.random.default_rng(seed), 6)
        second.render_frame(2, size=(200, 200))
        expected, actual = (scene.render_frame(4, size=(160, 90)) for scene in (first, second))
        np.testing.assert_array_equal(actual.image, expected.image)
        np.testing.assert_array_equal(actual.alpha, expected.alpha)


def test_every_tag_occurs_and_renders(assets):
    counts = Counter()
    for seed in range(200):
        scene = sample_scene(assets, np.random.default_rng(seed), 3)
        if not set(scene.tags) <= counts.keys():
            assert scene.render_frame(2, size=(64, 48)).alpha.shape == (48, 64)
        counts.update(scene.tags)
    assert counts.keys() == EXPECTED_TAGS


@pytest.mark.parametrize("seed", range(12))
def test_crop_matches_frame_region(assets, seed):
    scene = sample_scene(assets, np.random.default_rng(seed), 30)
    scene = replace(scene, sensor=replace(scene.sensor, noise_sigma=0, jpeg_quality=0))
    x, y, width, height = scene.get_box(1)
    left, top = round(x + width / 2) - 90, round(y + height / 2) - 70
    frame = scene.render_frame(1)
    translation = np.float32([[1, 0, -left], [0, 1, -top]])
    for size in ((180, 140), (360, 280), (90, 70)):
        crop = scene.render_frame(1, (left, top, 180, 140), size)
        for actual, whole in ((crop.image, frame.image), (crop.alpha, frame.alpha)):
            expected = cv2.resize(cv2.warpAffine(whole, translation, (180, 140)), size)
            assert cv2.absdiff(actual, expected).mean() < 4


def test_region_outside_frame_is_black(assets):
    scene = sample_scene(assets, np.random.default_rng(0), 1)
    crop = scene.render_frame(0, (-50, 10, 100, 100))
    assert not crop.image[:, :50].any()
    assert crop.image[:, 50:].any()
    assert not scene.render_frame(0, (-500, -500, 100, 100)).image.any()


@pytest.mark.parametrize("seed", range(10))
def test_truth_matches_opencv_projection(assets, seed):
    rng = np.random.default_rng(seed)
    roll, yaw, tilt, spin = rng.uniform(-np.pi, np.pi, 4)
    red, blue = (np.full((100, 200, 3), rgb, np.uint8) for rgb in ((200, 0, 0), (0, 0, 200)))
    target = Layer(
        Body(Texture(red), Texture(blue)), Trajectory(150 + 130j, 160.0, roll, yaw, tilt, spin)
    )
    scene = isolate_target(sample_scene(assets, rng, 1), target)
    scene = replace(scene, sensor=replace(scene.sensor, is_grayscale=False))
    frame = scene.render_frame(0)

    vectors = ((0, 0, roll), (0, yaw, 0), (tilt, 0, 0), (0, 0, spin))
    rotation = np.linalg.multi_dot([cv2.Rodrigues(np.array(vector))[0] for vector in vectors])
    corners = np.array([[-2, -1, 0], [2, -1, 0], [2, 1, 0], [-2, 1, 0]]) / 4
    camera = np.array([[640.0, 0, 150], [0, 640, 130], [0, 0, 1]])
    translation = np.array([0, 0, 4.0])
    points = cv2.projectPoints(corners, cv2.Rodrigues(rotation)[0], translation, camera, None)[0]
    points = points[:, 0].astype(np.float32)
    expected_box = *points.min(axis=0), *np.ptp(points, axis=0)
    signed_area = cv2.contourArea(points, oriented=True)
    np.testing.assert_allclose(scene.get_box(0), expected_box, atol=1e-3)
    assert frame.side_index == (signed_area < 0)
    assert frame.tilt_deg == pytest.approx(np.degrees(np.arccos(abs(rotation[2, 2]))))
    assert frame.alpha.sum() / 255 == pytest.approx(abs(signed_area), rel=0.03)
    assert frame.image[frame.alpha > 250].mean(axis=0).argmax() == 2 * frame.side_index


def test_box_bounds_the_unoccluded_alpha(assets):
    for seed in range(30):
        scene = sample_scene(assets, np.random.default_rng(seed), 30)
        path = scene.target.trajectory
        target = replace(scene.target, trajectory=path._replace(center=500 + 500j))
        scene = replace(isolate_target(scene, target), frame_size=(1000, 1000))
        x, y, width, height = scene.get_box(15)
        left, top = int(x) - 10, int(y) - 10
        alpha = scene.render_frame(15, (left, top, int(width) + 20, int(height) + 20)).alpha
        actual = cv2.boundingRect((alpha > 127).astype(np.uint8))
        np.testing.assert_allclose(actual, (x - left, y - top, width, height), atol=4)


def test_occluders_are_removed_from_alpha_but_shadows_and_reflections_are_not_added(assets):
    square = Body(Texture(np.full((64, 64, 3), 200, np.uint8)))
    target = Layer(square, Trajectory(100 + 100j, 64.0), has_shadow=True, reflection_opacity=0.7)
    occluder = Layer(square, Trajectory(132 + 100j, 64.0), has_shadow=True)
    scene = sample_scene(assets, np.random.default_rng(0), 1)
    frame = replace(scene, layers=(target, occluder), target=target).render_frame(0)
    assert cv2.boundingRect(frame.alpha) == (68, 68, 32, 64)
    assert frame.image[140:190, 75:95].mean() > frame.image[210:250, 75:95].mean() + 10


def test_prompts_show_their_side(assets):
    styles = set()
    for seed in range(16):
        rng = np.random.default_rng(seed)
        scene = sample_scene(assets, rng, 8)
        if prompts := sample_prompts(scene, rng):
            styles.add(prompts.style)
            for side_index, index in enumerate(prompts.frame_indices):
                frame = scene.render_frame(index, scene.get_box(index))
                assert frame.side_index == side_index
                assert (frame.alpha > 127).sum() > 50
    assert len(styles) > 1


def test_tool_writes_a_readable_clip(root, tmp_path, monkeypatch):
    tool = Path(__file__).parents[2] / "tools/generate_validation_clips.py"
    monkeypatch.setattr(sys, "argv", ["", str(root), str(tmp_path), "--clips=1", "--start=3"])
    runpy.run_path(str(tool), run_name="__main__")
    clip = read_clips("flips", tmp_path, "")["clip-0003"]
    metadata = json.loads((tmp_path / "clip-0003/scene.json").read_text())
    with av.open(clip.video) as container:
        times = [frame.time for frame in container.decode(video=0)]
    np.testing.assert_allclose(times, np.arange(len(clip.sides)) / metadata["fps"], atol=1e-3)
    for side, index in clip.prompt_frames.items():
        assert clip.sides[index] == side
        assert clip.read_mask(index).any()
