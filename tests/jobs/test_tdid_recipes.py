"""Both networks overfit one scene, and a detection experiment produces a usable preset."""

import itertools
import shutil

import keras
import numpy as np
import pytest

import coinkeras
from coinkeras.augmentation.compositing import compute_mask_box
from coinkeras.augmentation.copy_paste.canvas import Instance
from coinkeras.augmentation.copy_paste.scenes import DetectionSample
from coinkeras.augmentation.copy_paste.target_views import TargetView
from coinkeras.cli.main import main
from coinkeras.common.config.detector import DetectorConfig
from coinkeras.common.config.training import OptimizerConfig, ScheduleConfig
from coinkeras.detection.presets import resolve_detector_config
from coinkeras.detection.thesis_graph import ThesisGraph
from coinkeras.errors import InputError
from coinkeras.jobs.recipes import tdid_fast, tdid_thesis, tdid_verifier
from coinkeras.jobs.recipes.tdid_whitening import compute_whitening
from coinkeras.models.tdid.fast import build_fast_tdid
from coinkeras.models.tdid.thesis import build_thesis_tdid
from coinkeras.training.freeze import freeze_layers
from coinkeras.training.loop import run_training_loop
from tests.products import compute_box_iou, draw_product, draw_scene, write_detection_dataset

INSTANCES = [("cola", (6, 8, 54, 36)), ("mint", (40, 56, 48, 32))]


def build_fixed_sample(_):
    instances = []
    for target, (_, (x, y, w, h)) in enumerate(INSTANCES):
        mask = np.zeros((96, 96), bool)
        mask[y : y + h, x : x + w] = True
        instances.append(Instance(target, (x, y, x + w, y + h), mask))
    opaque = np.full((80, 120), 255, np.uint8)
    views = [
        [TargetView(np.dstack([draw_product(name), opaque]), None)]
        for name in ("cola", "mint", "milk")
    ]
    return DetectionSample(draw_scene(INSTANCES, (96, 96)), views, instances)


def test_thesis_model_overfits_one_scene_and_detects_its_target():
    keras.utils.set_random_seed(0)
    model = build_thesis_tdid("resnet18", width=16, proposals=6)
    scenes = tdid_thesis.cache_features(model, build_fixed_sample, 1)
    schedule = ScheduleConfig(
        steps=250, batch_size=2, optimizer=OptimizerConfig(learning_rate=3e-3)
    )
    run_training_loop(tdid_thesis.build_cached_task(model, scenes, []), schedule, progress=None)
    assert tdid_thesis.evaluate_heads(model, scenes, use_box_head=False)["score"] > 0.99

    trained_weights = model.get_weights()
    tdid_thesis.build_cached_task(model, scenes, [])  # Trained heads are not initialized.
    np.testing.assert_equal(model.get_weights(), trained_weights)

    detector = coinkeras.Detector(ThesisGraph(DetectorConfig(threshold=0), model))
    detector.add_target("mint", draw_product("mint"))
    detections = detector.detect(draw_scene(INSTANCES, (96, 96)))
    assert compute_box_iou(detections.boxes[0], INSTANCES[1][1]) > 0.5


def test_fast_network_overfits_one_scene(monkeypatch):
    keras.utils.set_random_seed(0)
    freeze_layers(model := build_fast_tdid(), ["backbone"])
    monkeypatch.setattr(
        tdid_fast, "build_samplers", lambda *_: (build_fixed_sample, build_fixed_sample)
    )
    monkeypatch.setattr(tdid_fast, "_create_preset_validator", lambda *_: dict)
    task = tdid_fast.proposal_task(model, None, targets=3, validation_scenes=1)
    run_training_loop(task, ScheduleConfig(steps=120, batch_size=1), progress=None)
    assert task.validate()["proposal AP50"] > 0.99


@pytest.mark.parametrize(
    "overrides",
    [
        "experiment=tdid_full model.backbone=resnet18 +model.width=4 +model.proposals=2"
        " recipe.scene=64 recipe.targets=1 recipe.views=1 recipe.validation_scenes=1 batch_size=1",
    ],
)
def test_experiment_run_resolves_as_a_preset(overrides, tmp_path):
    root = write_detection_dataset(tmp_path / "set", [[("cola", (20, 30, 90, 60))]] * 2, "coco")
    shutil.rmtree(root / "targets")
    run = tmp_path / "run"
    assert main(["train", *overrides.split(), f"data.root={root}", "steps=2", f"output={run}"]) == 0
    config = resolve_detector_config(run)
    assert str(run) == config.checkpoint


def test_thesis_preset_is_rejected_as_a_verifier_proposer():
    with pytest.raises(InputError, match="proposer=thesis works without a verifier"):
        tdid_verifier.verifier_task(None, None, proposer="thesis")


@pytest.mark.parametrize("reflections", list(itertools.product([0, 1], repeat=3)))
def test_reflection_keeps_the_box_aligned_with_the_mask(reflections):
    mask = np.zeros((8, 8), np.float32)
    mask[1:3, 2:7] = 1
    example = {"maps": mask[..., None], "mask": mask, "true_box": np.float32([2, 1, 7, 3]) / 8}
    reflected = tdid_verifier.reflect_example(example, *reflections)
    x, y, w, h = compute_mask_box(reflected["mask"] > 0)
    assert (8 * reflected["true_box"]).tolist() == [x, y, x + w, y + h]
    assert (reflected["maps"][..., 0] == reflected["mask"]).all()
    assert (reflected["mask"] != mask).any() == any(reflections)


def test_whitening_scales_the_leading_components_to_unit_variance():
    samples = np.random.default_rng(0).normal(5, [1, 30, 0.1, 4], (2000, 4))
    kernel, bias = compute_whitening(samples, 2)
    whitened = samples @ kernel + bias
    np.testing.assert_allclose(whitened.T @ whitened / len(whitened), np.eye(2), atol=1e-2)
    assert abs(kernel).argmax(0).tolist() == [3, 1]
