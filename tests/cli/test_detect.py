import json
from pathlib import Path

import numpy as np
import pytest
import supervision
from PIL import Image
from pycocotools.coco import COCO

import coinkeras
from coinkeras import Annotation
from coinkeras.cli.main import main
from coinkeras.data.track_results import read_rows
from coinkeras.data.video import Video
from coinkeras.detection import detector as detector_module
from coinkeras.detection.result import Detections
from coinkeras.jobs.initial_detection import find_best_detections
from coinkeras.jobs.monitor import JobMonitor
from coinkeras.jobs.schedule import FrameRange
from tests.media import write_video
from tests.products import compute_box_iou, draw_product, draw_scene, write_detection_dataset

COLA, MINT = (20, 30, 90, 60), (150, 110, 75, 50)
SCENES = [[("cola", COLA), ("mint", MINT)], [("milk", COLA)], [("mint", COLA)]]
DETECT = ["detect", "scenes=set/scenes", "targets=set/targets", "output=out"]


@pytest.fixture(scope="module")
def loaded_detector():
    return coinkeras.Detector.from_preset(threshold=0)


@pytest.fixture(autouse=True)
def write_dataset(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_detection_dataset(Path("set"), SCENES)


@pytest.fixture
def cached_detector(loaded_detector, monkeypatch):
    """Commands reuse one traced detector, which saves some seconds each."""

    class CachedDetector:
        def __new__(cls, config):
            for name in loaded_detector.targets:
                loaded_detector.remove_target(name)
            monkeypatch.setattr(
                loaded_detector,
                "detect",
                lambda x: detect(loaded_detector, x).filter_by_score(config.threshold),
            )
            return loaded_detector

    detect = type(loaded_detector).detect
    monkeypatch.setattr(detector_module, "build_graph", lambda config: config)
    monkeypatch.setattr(detector_module, "Detector", CachedDetector)
    return type(loaded_detector)


def read_json(name):
    return json.loads(Path("out", name).read_text())


def test_detect_writes_boxes_images_and_a_summary():
    assert main([*DETECT, "save_targets=true"]) == 0
    rows = sorted(read_json("detections.json"), key=lambda row: (row["file_name"], row["target"]))
    expected = [("0.jpg", "cola", COLA), ("0.jpg", "mint", MINT), ("2.jpg", "mint", COLA)]
    for row, (file_name, target, box) in zip(rows, expected, strict=True):
        assert (row["file_name"], row["target"]) == (file_name, target)
        assert compute_box_iou(row["bbox"], box) > 0.6
    summary = read_json("summary.json")
    assert (summary["format"], summary["scenes"]) == (1, 3)
    assert summary["device"] and min(summary["setup_s"], summary["detect_s"]) > 0
    assert min(row["score"] for row in rows) >= summary["config"]["threshold"]
    assert np.abs(np.int16(Image.open("out/drawn/0.jpg.jpg")) - draw_scene(SCENES[0])).max() > 100
    assert Path("out/targets.safetensors").is_file()


def test_saved_targets_give_the_same_detections_and_a_second_run_replaces_the_first(
    cached_detector,
):
    assert main([*DETECT, "save_targets=true"]) == 0
    first = read_json("detections.json")
    Path("out/targets.safetensors").rename("kept.safetensors")
    Path("out/notes.txt").write_text("mine")
    assert (
        main(["detect", "scenes=set/scenes/0.jpg", "targets=kept.safetensors", "output=out"]) == 0
    )
    assert read_json("detections.json") == [row for row in first if row["file_name"] == "0.jpg"]
    assert [path.name for path in Path("out/drawn").iterdir()] == ["0.jpg.jpg"]
    assert Path("out/notes.txt").exists()


def test_a_damaged_scene_is_reported_and_the_others_are_searched(cached_detector, capsys):
    Path("set/scenes/1.jpg").write_bytes(b"not an image")
    assert main(DETECT) == 1
    assert "1.jpg is damaged" in capsys.readouterr().err.splitlines()[-1]
    assert {row["file_name"] for row in read_json("detections.json")} == {"0.jpg", "2.jpg"}
    assert len(read_json("summary.json")["skipped"]) == 1


def test_an_interruption_leaves_valid_results(cached_detector, monkeypatch):
    def raise_interrupt(scene, detections: Detections, targets):
        assert (
            len(read_json("detections.json")) == len(detections) == 2
        )  # Valid before the file is closed.
        raise KeyboardInterrupt

    monkeypatch.setattr("coinkeras.jobs.scene_io.draw_detections", raise_interrupt)
    assert main(DETECT) != 0
    assert (read_json("summary.json")["scenes"], read_json("summary.json")["complete"]) == (
        1,
        False,
    )


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("scenes=nowhere", "nowhere cannot be listed"),
        ("scenes=set", "contains no images"),
        ("scenes=set/instances.json", "not a video"),
        ("targets=set", "no images of 'targets'"),
        ("targets=lost.safetensors", "missing or damaged"),
        ("preset=acurate", "Did you mean accurate"),
        ("threshold=2", "from 0 to 1"),
        ("treshold=0.2", "threshold"),
    ],
)
def test_bad_input_is_rejected_before_the_model_loads(argument, message, run_rejected, monkeypatch):
    monkeypatch.setattr(detector_module, "build_graph", None)
    others = [other for other in DETECT if other.split("=")[0] != argument.split("=")[0]]
    assert message in run_rejected(*others, argument)
    assert not Path("out").exists()


@pytest.mark.parametrize(("layout", "size"), [("coco", "medium"), ("avd", "large")])
def test_evaluate_reports_the_box_metrics(layout, size, cached_detector, capsys):
    """AVD's size buckets apply at 960 x 540, which is larger than these scenes."""
    write_detection_dataset(Path(layout), SCENES, layout)
    assert main(["evaluate", f"dataset={layout}", f"data.root={layout}", "output=out"]) == 0
    metrics = read_json("summary.json")["figures"]
    assert [metrics[name] for name in ("AP50", "recall", "false alarms")] == pytest.approx(
        [1, 1, 0]
    )
    assert f"AP50 {size}" in capsys.readouterr().out


def test_evaluate_rejects_an_image_that_is_not_in_the_dataset(run_rejected):
    arguments = ["dataset=coco", "data.root=set", "clips=[0,7]", "output=out"]
    assert "has no image '7'" in run_rejected("evaluate", *arguments)


def test_a_separate_image_is_detected_anywhere_in_the_video(loaded_detector, monkeypatch):
    for name in loaded_detector.targets:
        loaded_detector.remove_target(name)
    monkeypatch.setattr(detector_module.Detector, "from_preset", lambda **_: loaded_detector)
    video = Video(
        write_video(Path("a.mp4"), [draw_scene(SCENES[1])] * 9 + [draw_scene(SCENES[0])] * 3)
    )
    annotation = Annotation(draw_product("mint"), box=(0, 0, 120, 80), in_video=False)
    best = find_best_detections({"mint": [annotation]}, video, FrameRange(), JobMonitor())["mint"]
    assert best.frame_index == 10 and compute_box_iou(best.box, MINT) > 0.6


@pytest.mark.parametrize("is_video", [False, True])
def test_every_format_has_the_same_detections(cached_detector, is_video):
    write_video(Path("a.mp4"), list(map(draw_scene, SCENES)), fps=10, codec_options={"crf": "10"})
    scenes, images = ("a.mp4", "out/images") if is_video else ("set/scenes", "set/scenes")
    assert main([*DETECT, f"scenes={scenes}", "formats=[coco,yolo,csv]"]) == 0
    rows = read_json("detections.json")
    boxes = np.array([row["bbox"] for row in rows])
    if is_video:
        assert [(row["frame"], row["time_s"]) for row in rows] == [(0, 0), (0, 0), (2, 0.2)]
        assert len(list(Video("out/overlay.mp4").frames())) == 3
    table = list(read_rows(Path("out/detections.csv")))
    assert [[float(row[key]) for key in "xywh"] for row in table] == boxes.tolist()
    coco = COCO("out/annotations.json")
    assert len(coco.imgs) == 3 and [x["bbox"] for x in coco.anns.values()] == boxes.tolist()
    dataset = supervision.DetectionDataset
    for labels in (
        dataset.from_coco(images, "out/annotations.json"),
        dataset.from_yolo(images, "out/labels", "out/data.yaml"),
    ):
        merged = supervision.Detections.merge(
            [labels.annotations[x] for x in sorted(labels.image_paths)]
        )
        assert [labels.classes[index] for index in merged.class_id] == [x["target"] for x in rows]
        assert merged.xyxy == pytest.approx(
            boxes.reshape(-1, 2, 2).cumsum(1).reshape(-1, 4), abs=0.1
        )


def test_scenes_with_long_names_are_processed_twice(cached_detector):
    for index in range(2):
        Path(f"set/scenes/{index}.jpg").rename(f"set/scenes/{'ü' * 125}{index}.jpg")
    for _ in range(2):
        assert main([*DETECT, "formats=[yolo]"]) == 0
    assert len(list(Path("out/drawn").iterdir())) == len(list(Path("out/labels").iterdir())) == 3


def test_scenes_that_would_share_a_label_file_are_rejected(run_rejected):
    Image.new("RGB", (32, 32)).save("set/scenes/0.png")
    assert "share a YOLO label file" in run_rejected(*DETECT, "formats=[yolo]")
