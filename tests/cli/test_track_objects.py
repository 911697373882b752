"""`track prompts=FILE`, corrections, labels for other tools, and the job's callbacks."""

import json
import resource
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
import supervision
from PIL import Image
from pycocotools.coco import COCO

from coinkeras.cli.main import main
from coinkeras.data.prompts import PromptConfig
from coinkeras.data.track_results import CORNER_COLUMNS, TRACK_COLUMNS, read_rows
from coinkeras.data.video import Video
from coinkeras.jobs import track_output
from coinkeras.jobs.monitor import JobMonitor
from coinkeras.jobs.track import TrackRequest, track_video
from coinkeras.visualization.text import get_index_color
from tests.fake_tracker import TrackingSession
from tests.media import compute_mask_iou, draw_disc_labels, render_labels, write_video

pytestmark = pytest.mark.usefixtures("clip", "trackers")
TRACK = ("track", "video=two.mkv", "prompts=p.json", "output=out", "pictures=false")
SINGLE = ("track", "video=clips/disc/video.mp4", "output=out", "pictures=false")
FRAME_COUNT = 14


def draw_upper_disc(index):
    return draw_disc_labels(index, size=(160, 96))


def draw_lower_disc(index):
    """It shows its reverse from frame 10 on."""
    return draw_disc_labels(index, 1 + (index >= 10), (160, 96))[::-1, ::-1]


def create_box_prompt(index, labels):
    return {"frame": index, "box": cv2.boundingRect(np.ascontiguousarray(labels))}


def write_inputs(
    objects, draw_labels=lambda index: draw_upper_disc(index) + draw_lower_disc(index)
):
    frames = [render_labels(draw_labels(index)) for index in range(FRAME_COUNT)]
    for index, frame in enumerate(frames):
        frame[-1, index] = 0  # No two frames are equal.
    write_video(Path("two.mkv"), frames, "ffv1", "bgr0")
    Path("p.json").write_text(json.dumps({"format": 1, "objects": objects}))


def read_masks(name):
    return [
        np.array(Image.open(path)) for path in sorted(Path("out/objects", name).glob("masks/*"))
    ]


@pytest.fixture
def two_discs():
    upper, lower = (
        create_box_prompt(0, draw_upper_disc(0)),
        create_box_prompt(6, draw_lower_disc(6)),
    )
    write_inputs({"007": [upper], "硬币": [lower]})


@pytest.mark.parametrize("buffer_bytes", [0, 10**8])
def test_each_object_has_its_results_and_one_overlay_shows_all(
    two_discs, monkeypatch, buffer_bytes
):
    monkeypatch.setattr(TrackingSession, "has_homography", True)
    monkeypatch.setattr(track_output, "MAX_BUFFER_BYTES", buffer_bytes)
    monkeypatch.setattr("coinkeras.visualization.timeline.write_timeline", lambda _, x: x.touch())
    assert main([*TRACK, "pictures=true", "lag=3"]) == 0
    for name, draw_labels in (("007", draw_upper_disc), ("硬币", draw_lower_disc)):
        assert np.array_equal(read_masks(name), [draw_labels(x) for x in range(FRAME_COUNT)])
    assert Path("out/objects.csv").read_text("utf-8") == (
        "name,visible_frames,flip_count,final_side\n'007,14,0,obverse\n硬币,14,1,reverse\n"
    )
    directory = Path("out/objects/硬币")
    assert {path.name for path in directory.iterdir()} == set(
        "masks rectified track.csv flips.csv timeline.png summary.json".split()
    )
    assert json.loads((directory / "summary.json").read_text())["flips"] == 1
    for side, channel in (("obverse", 0), ("reverse", 2)):
        image = np.array(Image.open(directory / f"rectified/{side}.png"))
        assert image.shape[2] == 4 and image[image[..., 3] > 250][:, :3].mean(0).argmax() == channel
    row = next(read_rows(Path("out/objects/007/track.csv")))
    assert [float(row[column]) for column in CORNER_COLUMNS] == [8, 12, 33, 12, 33, 37, 8, 37]
    with av.open("out/overlay.mp4") as overlay:
        frames = [frame.to_ndarray(format="rgb24") for frame in overlay.decode()]
    assert len(frames) == FRAME_COUNT
    expected = 0.7 * np.array([40, 40, 230]) + 0.3 * np.array(get_index_color(1))
    assert frames[12][71, 127] == pytest.approx(expected, abs=15)
    assert main([*SINGLE, "obverse.box=[8,12,25,25]"]) == 0 and not Path("out/objects").exists()


def test_a_later_prompt_corrects_the_frames_on_both_sides_of_it():
    """The upper disc is hidden on frames 3 and 4, so the fake moves to the lower one."""

    def draw_labels(index):
        return draw_upper_disc(index) * (index not in (3, 4)) + draw_lower_disc(0)

    def list_correct_frames(*arguments):
        assert main([*TRACK, *arguments]) == 0
        masks = enumerate(read_masks("a"))
        return [index for index, mask in masks if np.array_equal(mask, draw_upper_disc(index))]

    prompts = [create_box_prompt(index, draw_upper_disc(index)) for index in (0, 10)]
    write_inputs({"a": prompts}, draw_labels)
    assert list_correct_frames("lag=0") == [0, 1, 2, *range(10, FRAME_COUNT)]
    assert list_correct_frames() == [0, 1, 2, *range(5, FRAME_COUNT)]


def test_absent_removes_the_track_that_led_to_its_frame():
    prompts = [create_box_prompt(0, draw_upper_disc(0)), {"frame": 13, "absent": True}]
    write_inputs({"a": prompts}, lambda x: draw_upper_disc(x) * (x < 5) + draw_lower_disc(0))
    assert main(TRACK) == 0
    assert [mask.any() for mask in read_masks("a")] == [True] * 5 + [False] * 9
    assert [*read_rows(Path("out/objects/a/track.csv"))][-1]["x0"] == ""


def test_pycocotools_and_supervision_read_the_labels(two_discs):
    assert main([*TRACK, "formats=[coco,yolo]"]) == 0
    coco = COCO("out/annotations.json")
    assert [category["name"] for category in coco.cats.values()] == ["007", "硬币"]
    (annotation,) = coco.loadAnns(coco.getAnnIds(imgIds=12, catIds=2))
    assert coco.imgs[12]["frame"] == 11 and annotation["attributes"]["side"] == "reverse"
    assert np.array_equal(coco.annToMask(annotation), draw_lower_disc(11) > 0)
    dataset = supervision.DetectionDataset
    for labels in (
        dataset.from_coco("out/images", "out/annotations.json", force_masks=True),
        dataset.from_yolo("out/images", "out/labels", "out/data.yaml", force_masks=True),
    ):
        assert labels.classes == ["007", "硬币"] and len(labels) == FRAME_COUNT
        for path, image, detections in labels:
            expected = [draw(int(Path(path).stem)) for draw in (draw_upper_disc, draw_lower_disc)]
            assert image[expected[0] > 0][:, 2].mean() > 200 and len(detections) == 2
            for class_id, mask in zip(detections.class_id, detections.mask, strict=True):
                assert compute_mask_iou(mask, expected[class_id]) > 0.99


def test_a_caller_receives_each_frame_and_can_cancel(two_discs):
    request = TrackRequest(video="two.mkv", prompts=Path("p.json"), output=Path("out"), lag=2)
    frames, stages = [], []

    def cancel_on_frame_9(title, count, total):
        stages.append(title)
        if (title, count) == ("tracking", 9):
            monitor.cancel_event.set()

    monitor = JobMonitor(frames.append, cancel_on_frame_9)
    summary = track_video(request, monitor)
    assert (summary["complete"], summary["frames"]) == (False, 10)
    assert {"adapting", "tracking backward"} < set(stages)
    assert np.array_equal([frame.get_mask("硬币") for frame in frames], read_masks("硬币"))
    assert len(list(Video("out/overlay.mp4").frames())) == 10


BOX = {"frame": 0, "box": [8, 12, 25, 25]}


@pytest.mark.parametrize(
    ("objects", "message"),
    [
        ({}, "has no objects"),
        ({"a": [BOX | {"side": "reverse"}]}, "object 'a': The obverse has no prompt"),
        ({"a": [BOX, {"frame": 0, "absent": True}]}, 'a prompt and "absent"'),
        ({"a": [BOX | {"frame": 14}]}, "has no frame 14"),
        ({"a": [{"frame": 0, "mask": "lost.png"}]}, "object 'a': lost.png cannot be read"),
        ({"a": [{"frame": 0, "corners": [[0, 0], [0, 9], [9, 9], [9, 0]]}]}, "clockwise"),
    ],
)
def test_invalid_prompts_are_rejected_before_the_model_loads(
    run_rejected, trackers, objects, message
):
    write_inputs(objects)
    assert message in run_rejected(*TRACK)
    assert not trackers and not Path("out").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("obverse.box=[[8,12,25,25],[60,30,20,20]] obverse.frame=[0,0]", "prompts=FILE.json"),
        ("obverse.box=[8,12,25,25] prompts=p.json", "Keep one of them"),
        ("obverse.corners=[[0,0],[9,0],[9,9]]", "takes the four corners"),
        ("obverse.box=[8,12,25,25] formats=[csv]", "'coco' or 'yolo'"),
    ],
)
def test_invalid_options_are_rejected(run_rejected, arguments, message):
    assert message in run_rejected(*SINGLE, *arguments.split())


def test_corners_reach_the_tracker(trackers):
    assert main([*SINGLE, "obverse.corners=[[8,12],[33,12],[33,37],[8,37.5]]", "end=1"]) == 0
    assert trackers[0].obverse[0].corners == ((8, 12), (33, 12), (33, 37), (8, 37.5))


def test_two_masks_on_one_frame_are_united(trackers):
    labels, is_left = draw_disc_labels(0), np.arange(96) < 20
    Image.fromarray(labels * is_left * 255).save("left.png")
    Image.fromarray(labels * ~is_left * 255).save("right.png")
    assert main([*SINGLE, "obverse.mask=[left.png,right.png]", "obverse.frame=[0,0]", "end=1"]) == 0
    (annotation,) = trackers[0].obverse
    assert np.array_equal(annotation.mask, labels)


def test_labelme_rectangles_are_boxes_and_their_labels_give_the_side(trackers, run_rejected):
    def write_shapes(path, **points_by_label):
        shapes = [
            {"label": label, "points": points, "shape_type": "rectangle"}
            for label, points in points_by_label.items()
        ]
        Path(path).write_text(json.dumps({"shapes": shapes, "imageWidth": 96, "imageHeight": 64}))

    write_shapes("both.json", hand=[[50, 2], [70, 30]], Obverse=[[33, 37], [8, 12]])
    Path("yolo.txt").write_text("0 0.25 0.5 0.25 0.5\n")
    assert (
        main([*SINGLE, "obverse.mask=both.json", "reverse.mask=yolo.txt", "reverse.frame=6"]) == 0
    )
    annotations = *trackers[0].obverse, *trackers[0].reverse
    assert [(x.box, x.mask) for x in annotations] == [
        ((8, 12, 25, 25), None),
        ((12, 16, 24, 32), None),
    ]
    write_shapes("tails.json", Reverse=[[33, 37], [8, 12]])
    assert "Give it for the reverse" in run_rejected(*SINGLE, "obverse.mask=tails.json")


def test_a_mask_file_in_the_directory_of_frames_is_not_a_frame():
    Path("frames").mkdir()
    for index in range(3):
        Image.fromarray(render_labels(draw_disc_labels(index))).save(f"frames/{index}.png")
    Image.fromarray(draw_disc_labels(0) * 255).save("frames/0_mask.png")
    assert main([*SINGLE, "video=frames", "obverse.mask=frames/0_mask.png"]) == 0
    assert [row["x"] for row in read_rows(Path("out/track.csv"))] == ["8.0", "9.0", "10.0"]


def test_a_file_size_limit_leaves_whole_rows():
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1500, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            options = {"video": "clips/disc/video.mp4", "output": Path("out"), "pictures": False}
            track_video(TrackRequest(obverse=PromptConfig(box=((8, 12, 25, 25),)), **options))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    *lines, last_line = Path("out/track.csv").read_text().split("\n")
    assert 3 < len(lines) < 20 and not last_line
    assert {line.count(",") for line in lines} == {len(TRACK_COLUMNS) - 1}


def test_textures_come_from_the_tracked_range(trackers):
    assert main([*SINGLE, "obverse.box=[8,12,25,25]", "single_side=fake", "start=6", "end=8"]) == 0
    assert np.array_equal(trackers[0].textures, [Video("clips/disc/video.mp4").pick([6])[6]])
