import numpy as np
import pytest

from coinkeras.augmentation.copy_paste.canvas import Canvas
from coinkeras.augmentation.copy_paste.difficulty import EASY_DIFFICULTY
from coinkeras.augmentation.copy_paste.examples import build_dense_example
from coinkeras.augmentation.copy_paste.product_variants import sample_variant_series
from coinkeras.augmentation.copy_paste.scenes import sample_pasted_scene, sample_scene_series
from coinkeras.augmentation.rendering.solids import Primitive, draw_solid
from coinkeras.data.datasets.asset_pool import read_asset_pool
from coinkeras.jobs.recipes.tdid_samples import build_samplers
from coinkeras.jobs.train_request import DataSource
from tests.products import write_detection_dataset

SCENES = [[("cola", (20, 30, 90, 60)), ("mint", (150, 110, 75, 50))], [("mint", (60, 40, 90, 60))]]


@pytest.fixture(scope="module")
def assets(tmp_path_factory):
    return read_asset_pool([write_detection_dataset(tmp_path_factory.mktemp("dataset"), SCENES)])


@pytest.fixture(scope="module")
def samples(assets):
    seeds = [*range(60), 0]
    return [sample_pasted_scene(assets, 128, 3, 2, np.random.default_rng(seed)) for seed in seeds]


def test_samples_are_deterministic_for_a_seed(samples):
    first, repeated, different = (build_dense_example(samples[i], 64) for i in (0, -1, 1))
    for name, values in first.items():
        np.testing.assert_array_equal(values, repeated[name])
    assert (first["scene"] != different["scene"]).any()


def test_instance_counts_and_view_transparency_vary(samples):
    instance_counts = [
        sum(instance.target == target for instance in sample.instances)
        for sample in samples
        for target in range(3)
    ]
    assert 0.1 < instance_counts.count(0) / len(instance_counts) < 0.5
    assert {1, 2} < set(instance_counts)
    assert max(instance_counts) > 2  # Pasted in a grid.
    is_opaque = [views[0].pixels[..., 3].all() for sample in samples for views in sample.views]
    assert 0.3 < np.mean(is_opaque) < 0.8


@pytest.mark.parametrize("sample_series", [sample_scene_series, sample_variant_series])
def test_series_contains_every_target_but_not_in_every_scene(sample_series, assets):
    targets, scenes = sample_series(assets, 128, 3, 8, np.random.default_rng(0))
    targets_per_scene = [{instance.target for instance in instances} for _, instances in scenes]
    assert set().union(*targets_per_scene) == set(range(len(targets))) == {0, 1, 2}
    assert min(map(len, targets_per_scene)) < 3


def test_canvas_supports_more_than_255_instances():
    canvas, rng = Canvas(np.zeros((256, 256, 3), np.uint8)), np.random.default_rng(0)
    for target in range(300):
        canvas.paste_foreground(np.full((8, 8, 4), 255, np.uint8), target, rng)
    assert canvas.extract_instances()[-1].target == 299


def test_easy_scenes_have_larger_objects(assets, samples):
    easy_samples = [
        sample_pasted_scene(assets, 128, 3, 1, np.random.default_rng(seed), EASY_DIFFICULTY)
        for seed in range(15)
    ]
    median_areas = [
        np.median([instance.mask.sum() for sample in group for instance in sample.instances])
        for group in (easy_samples, samples)
    ]
    assert median_areas[0] > 1.3 * median_areas[1]


def test_cell_labels_match_instances(samples):
    for sample in samples:
        example = build_dense_example(sample, 64)
        for target in range(3):
            instances = [
                instance
                for instance in sample.instances
                if instance.target == target and not instance.is_ignored
            ]
            loss_weights = example["loss_weight"][target]
            boxes = example["boxes"][target][loss_weights > 0]
            assert {tuple(box) for box in boxes} <= {instance.box for instance in instances}
            area = sum(instance.mask.sum() for instance in instances)
            assert 64 * example["mask"][target].sum() == pytest.approx(area, rel=0.02)
            assert len(instances) != 1 or loss_weights.sum() == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize(("is_cuboid", "expected_fill_fraction"), [(True, 1), (False, np.pi / 4)])
def test_solid_silhouette_matches_analytic_shape(is_cuboid, expected_fill_fraction):
    primitive = Primitive(
        np.zeros(3, np.float32), np.diag(np.float32([1.25, 2.5, 2])), is_cuboid, None
    )
    texture, rotation = np.full((8, 8, 3), 200, np.uint8), np.eye(3, dtype=np.float32)
    alpha = draw_solid([primitive], texture, rotation, np.random.default_rng(0))[..., 3]
    assert alpha.shape[1] / alpha.shape[0] == pytest.approx(2, rel=0.05)
    assert alpha.mean() / 255 == pytest.approx(expected_fill_fraction, abs=0.03)


@pytest.mark.parametrize("layout", ["coco", "avd"])
def test_scene_crop_instance_masks_cover_their_targets(layout, tmp_path):
    generate_sample, _ = build_samplers(
        DataSource(write_detection_dataset(tmp_path, SCENES * 2, layout)), (), 96, 2, 1
    )
    instance_count = 0
    for seed in range(20):
        sample = generate_sample(np.random.default_rng(seed))
        for instance in filter(lambda instance: not instance.is_ignored, sample.instances):
            view = sample.views[instance.target][0].pixels[..., :3]
            assert sample.scene[instance.mask].mean(0).argmax() == view.mean((0, 1)).argmax()
            instance_count += 1
    assert instance_count > 20
