"""Targets that the release saved give the release's detections."""

import json
from pathlib import Path

import numpy as np
import pytest

import coinkeras
from coinkeras.data.images import read_image
from coinkeras.detection.presets import PRESETS


@pytest.mark.parametrize("preset", ["fast", "accurate"])
def test_saved_targets_give_the_same_detections(preset, release_directory):
    results_directory = Path(f"results/detect_{preset}")
    rows = json.loads((results_directory / "detections.json").read_text())
    expected = {row["target"]: row for row in rows if row["file_name"] == "0.jpg"}
    detector = coinkeras.Detector.from_preset(preset)
    detector.load_targets(results_directory / "targets.safetensors")

    detections = detector.detect(read_image(Path("products/scenes/0.jpg")))

    assert sorted(detections.targets) == sorted(expected) == ["cola", "mint"]
    for name, box, score in zip(
        detections.targets, detections.boxes, detections.scores, strict=True
    ):
        np.testing.assert_allclose(box, expected[name]["bbox"], atol=0.2)
        assert score == pytest.approx(expected[name]["score"], abs=1e-4)

    for name in detector.targets:
        assert not detector.graph.config.layout
        detector.remove_target(name)
    assert detector.graph.config == PRESETS[preset]
