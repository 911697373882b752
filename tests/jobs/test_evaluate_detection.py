"""The detection benchmark's data handling, with a detector that returns the true boxes."""

import json

import numpy as np
import pytest
from PIL import Image

from coinkeras.cli.main import main
from coinkeras.data.targets import list_targets
from coinkeras.detection.result import Detections
from coinkeras.jobs import evaluate_detection
from tests import exports


@pytest.fixture
def run_evaluation(tmp_path, monkeypatch):
    """Returns (dataset, detected (name, box) pairs, options) -> (summary, target names)."""
    monkeypatch.chdir(tmp_path)

    def run_command(dataset, instances, *options):
        target_names = []

        class Detector:
            def __init__(self, request):
                target_names.extend(list_targets(request.targets))

            def detect(self, image):
                names, boxes = zip(*instances, strict=True)
                return Detections(np.array(boxes), np.ones(len(boxes)), list(names))

        monkeypatch.setattr(evaluate_detection, "prepare_detector", lambda x: lambda: Detector(x))
        monkeypatch.setattr(evaluate_detection, "report_device", lambda: "CPU")
        assert (
            main(["evaluate", f"dataset={dataset}", "data.root=set", "output=out", *options]) == 0
        )
        return json.loads((tmp_path / "out/summary.json").read_text()), target_names

    return run_command


@pytest.mark.parametrize(
    ("dataset", "write_export"),
    [("coco", exports.write_roboflow_coco), ("yolo", exports.write_roboflow_yolo)],
)
def test_export_without_targets_is_scored(tmp_path, run_evaluation, dataset, write_export):
    write_export(tmp_path / "set")
    instances = [(name, exports.get_box(polygon)) for name, polygon in exports.SCENES["a"]]
    summary, target_names = run_evaluation(dataset, instances, "clips=[a]")
    assert sorted(target_names) == sorted(exports.NAMES)
    assert (summary["scenes"], summary["figures"]["AP50"]) == (1, pytest.approx(1))
    (source,) = summary["data"]["view_sources"]["Twix Bar"]
    assert source.startswith("set/train/") and source.endswith("b.jpg")


def test_avd_is_scored_on_its_test_rooms_with_buckets_at_half_resolution(tmp_path, run_evaluation):
    exports.write_file(tmp_path / "set/instance_id_map.txt", "coin 1\n")
    exports.write_images(tmp_path / "set/targets/coin", ["a"])
    for room in ("Home_001_1", "Home_002_1", "Home_003_1"):
        content = {"a.png": {"bounding_boxes": [[0, 0, 100, 100, 1, 1]]}}
        exports.write_file(tmp_path / "set" / room / "annotations.json", content)
        (tmp_path / "set" / room / "jpg_rgb").mkdir()
        Image.new("1", (1920, 1080)).save(tmp_path / "set" / room / "jpg_rgb/a.png")
    instances = [("coin", (0, 0, 100, 100))]
    summary, _ = run_evaluation("avd", instances)
    assert summary["scenes"] == 1
    assert [name for name in summary["figures"] if name.startswith("AP50 ")] == ["AP50 small"]
    assert run_evaluation("avd", instances, "clips=[Home_002_1,Home_003_1]")[0]["scenes"] == 2
