import errno
import json
import shutil
import signal
import subprocess
import sys
import time
import tracemalloc
from dataclasses import replace
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

from coinkeras.cli.main import main
from coinkeras.data import output_directory
from coinkeras.data.masks import PALETTE
from coinkeras.data.prompts import PromptConfig
from coinkeras.data.track_results import read_rows
from coinkeras.jobs import track_setup
from coinkeras.jobs.initial_detection import FrameDetection
from coinkeras.jobs.track import TrackRequest, track_video
from tests import fake_tracker
from tests.media import CLIP_SIDES, compute_mask_iou, draw_disc_labels, render_labels, write_video

pytestmark = pytest.mark.usefixtures("clip", "trackers")
VIDEO, MASK = "video=clips/disc/video.mp4", "obverse.mask=clips/disc/masks/00000.png"
TRACK = ("track", VIDEO, MASK, "output=out", "pictures=false")


def read_results(directory="out"):
    """The rows of track.csv, each of which must have its readable mask, and the masks."""
    rows = list(read_rows(Path(directory, "track.csv")))
    names = [f"{directory}/masks/{int(row['frame']):05d}.png" for row in rows]
    return rows, [np.array(Image.open(name)) for name in names]


def test_every_output_agrees_with_the_clip(capsys):
    assert main([*TRACK, "pictures=true", "views=5"]) == 0
    rows, masks = read_results()
    assert list(rows[0])[:6] == ["frame", "time_s", "visible", "side", "p_obverse", "tilt_deg"]
    assert [row["side"] for row in rows] == [("", "obverse", "reverse")[n] for n in CLIP_SIDES]
    assert [row["visible"] for row in rows] == [str(int(n > 0)) for n in CLIP_SIDES]
    assert [float(row["time_s"]) for row in rows] == pytest.approx(np.arange(20) / 30, abs=1e-6)
    assert [mask.max() for mask in masks] == CLIP_SIDES and float(rows[0]["i5"]) == -1e-12
    assert compute_mask_iou(masks[7], draw_disc_labels(7)) > 0.95
    assert Image.open("out/masks/00000.png").mode == "P"
    flips = "frame,time_s,to_side\n5,0.166667,reverse\n15,0.5,obverse\n"
    assert Path("out/flips.csv").read_text() == flips
    summary = json.loads(Path("out/summary.json").read_text())
    assert (summary["frames"], summary["complete"]) == (20, True)
    assert (summary["config"]["views"], summary["config"]["lag"]) == (5, 30)
    assert Image.open("out/timeline.png").width > 800
    with av.open("out/overlay.mp4") as overlay:
        assert overlay.streams.video[0].cctx.name == "h264"
        overlay_frames = [frame.to_ndarray(format="rgb24") for frame in overlay.decode()]
    assert len(overlay_frames) == 20
    for index, side in [(0, 1), (7, 2)]:
        tinted = 0.7 * render_labels(masks[index])[26, 20 + index] + 0.3 * np.array(PALETTE[side])
        assert overlay_frames[index][26, 20 + index] == pytest.approx(tinted, abs=15)
    captured = capsys.readouterr()
    assert "Results are in out" in captured.out
    assert captured.err.count(f"Device: {summary['device']}") == 1


def test_a_range_keeps_the_frame_indices_and_replaces_only_earlier_results():
    main([*TRACK, "pictures=true"])
    Path("out/masks/notes.txt").write_text("mine")
    assert main([*TRACK, "start=6", "end=8"]) == 0
    assert [(row["frame"], row["time_s"][:4]) for row in read_results()[0]] == [
        ("6", "0.2"),
        ("7", "0.23"),
    ]
    remaining_names = {path.name for path in Path("out").rglob("[!.]*.*")}
    assert remaining_names == {
        "00006.png",
        "00007.png",
        "notes.txt",
        "track.csv",
        "flips.csv",
        "summary.json",
    }


def test_frames_before_the_first_prompt_are_tracked_backward_and_written_in_order(trackers):
    main([*TRACK, "output=forward"])
    mask = "obverse.mask=clips/disc/masks/00017.png"
    assert (
        main([*TRACK, mask, "obverse.frame=17", "reverse.box=[18,12,25,25]", "reverse.frame=10"])
        == 0
    )
    # The disc's left edge is at 8 plus the frame index. It is absent on frames 12 to 14.
    # That gap is tracked again from the later prompt.
    forward = [10, 11, -8, -8, -8, 15, 16, 17]
    indices = [box and box[0] - 8 for box in trackers[1].frames]
    assert indices == [*forward, None, *forward[:0:-1], None, *range(10, -1, -1), 18, 19]
    for name in ("flips.csv", "masks/00003.png", "masks/00010.png"):
        assert Path("out", name).read_bytes() == Path("forward", name).read_bytes()
    for row, expected in zip(read_results()[0], read_results("forward")[0], strict=True):
        assert list(row.values())[:4] == list(expected.values())[:4]


def test_an_interrupted_backward_pass_keeps_its_rows_in_order(monkeypatch):
    step = fake_tracker.TrackingSession.step

    def interrupt_fifth_step(tracker, *arguments):
        if len(list(filter(None, tracker.frames))) == 4:
            raise KeyboardInterrupt
        return step(tracker, *arguments)

    monkeypatch.setattr(fake_tracker.TrackingSession, "step", interrupt_fifth_step)
    assert main([*TRACK, "obverse.mask=clips/disc/masks/00010.png", "obverse.frame=10"]) == 130
    assert [row["frame"] for row in read_results()[0]] == ["7", "8", "9"]


def test_a_damaged_frame_before_the_prompt_does_not_stop_the_forward_pass():
    Path("frames").mkdir()
    for index in range(8):
        Image.fromarray(render_labels(draw_disc_labels(index))).save(f"frames/{index}.png")
    Path("frames/1.png").write_bytes(b"damaged")
    assert main([*TRACK, "video=frames", "obverse.frame=4"]) == 1
    assert [int(row["frame"]) for row in read_results()[0]] == list(range(2, 8))


def test_points_reach_the_tracker_as_one_prompt(trackers):
    points = ["obverse.points=[[20,24],[22,26]]", "obverse.negative_points=[70,50]"]
    assert main([*TRACK, "obverse.mask=null", *points, "obverse.frame=2"]) == 0
    (annotation,) = trackers[0].obverse
    assert (annotation.points, annotation.negative_points) == (((20, 24), (22, 26)), ((70, 50),))
    assert annotation.mask is annotation.box is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("obverse.points=[[20,24]]", "with no mask"),
        ("obverse.mask=null obverse.points=[[200,24]]", "outside the 96×64 image"),
        ("obverse.mask=null obverse.negative_points=[[2,2]]", "needs obverse.points"),
        ("obverse.mask=null obverse.points=[[2,2]] obverse.frame=[0,1]", "one frame"),
    ],
)
def test_invalid_points_are_rejected(run_rejected, arguments, message):
    assert message in run_rejected(*TRACK, *arguments.split())


def test_several_masks_and_boxes_reach_the_tracker(trackers):
    masks = "obverse.mask=[clips/disc/masks/00000.png,clips/disc/masks/00017.png]"
    boxes = "reverse.box=[[14,12,24,24],[-2,12,30,24]]"
    assert main([*TRACK, masks, "obverse.frame=[0,17]", boxes, "reverse.frame=[6,8]"]) == 0
    (tracker,) = trackers
    for annotation in tracker.obverse:
        assert (
            annotation.in_video
            and compute_mask_iou(annotation.image[..., 0] > 180, annotation.mask) > 0.95
        )
    assert [annotation.box for annotation in tracker.reverse] == [(14, 12, 24, 24), (0, 12, 28, 24)]


@pytest.mark.parametrize("name", ["cut-out.png", "on-gray.jpg", "noise.png"])
def test_the_detector_locates_the_object_of_a_separate_image(
    trackers, monkeypatch, run_rejected, name
):
    detection = FrameDetection(0.9, 10, (18, 12, 25, 25))
    monkeypatch.setattr(
        track_setup, "find_best_detections", lambda objects, *_: dict.fromkeys(objects, detection)
    )
    labels = draw_disc_labels(9, size=(60, 50))
    noise = np.random.default_rng(0).integers(0, 256, (50, 60, 3), np.uint8)
    images = {"cut-out.png": np.dstack([noise, labels * 255]), "on-gray.jpg": render_labels(labels)}
    Image.fromarray(images.get(name, noise)).save(name, quality=95, subsampling=0)
    arguments = [*TRACK, "obverse.mask=null", f"obverse.image={name}"]
    if name not in images:
        assert "Add obverse.mask=PNG" in run_rejected(*arguments)
        Image.fromarray(labels).save("own.png")
        arguments.append("obverse.mask=own.png")
    assert main(arguments) == 0
    (annotation,) = trackers[0].obverse
    assert not annotation.in_video and compute_mask_iou(annotation.mask, labels) > 0.95
    indices = [box[0] - 8 for box in trackers[0].frames if box]
    assert indices[:13] == [*range(10, -1, -1), 10, 11] and len(read_results()[0]) == 20


def test_fake_reverse_textures_come_from_the_directory_or_else_the_video(trackers):
    Path("textures").mkdir()
    Image.new("RGB", (40, 30)).save("textures/a.jpg")
    main([*TRACK, "single_side=fake", "textures=textures"])
    main([*TRACK, "single_side=fake"])
    assert [tracker.textures[0].shape for tracker in trackers] == [(30, 40, 3), (64, 96, 3)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("video=none.mp4", "none.mp4 does not exist"),
        ("obverse.mask=null", "The obverse has no prompt"),
        ("obverse.mask=clips/disc/masks/00013.png", "00013.png is empty"),
        ("obverse.mask=tall.png", "tall.png is 64×96 but frame 0 of clips/disc/video.mp4 is 96×64"),
        ("obverse.frame=20", "has no frame 20"),
        ("obverse.frame=[1,2]", "one frame for each"),
        ("obverse.box=[1,1,9,9]", "Keep one"),
        (f"reverse.image=[{','.join('a' * 65)}]", "Keep at most 64"),
        ("reverse.box=[1,1,9,9]", "Both sides are prompted on frame 0"),
        ("reverse.box=[90,1,30,9] reverse.frame=6", "lies outside frame 6"),
        ("reverse.frame=6", "The reverse has no prompt"),
        ("start=20", "has no frame 20"),
        ("start=5 end=5", "leaves no frame"),
        ("single_side=fake textures=clips", "clips contains no images"),
        ("output=tall.png/out", "tall.png is a file"),
        ("output=clips/disc", "was not written by coinkeras"),
        ("obverse.mask=out/masks/00000.png", "is an input"),
        ("video=out/masks", "is an input"),
    ],
)
def test_invalid_input_is_rejected_before_the_model_loads_and_keeps_results(
    run_rejected, trackers, arguments, message
):
    Image.fromarray(draw_disc_labels(0).T).save("tall.png")
    main([*TRACK, "end=2"])
    assert message in run_rejected(*TRACK, *arguments.split())
    assert len(trackers) == 1 and len(read_results()[0]) == 2


def test_a_truncated_video_is_tracked_to_its_last_decodable_frame(capsys):
    noise = np.random.default_rng(0).integers(120, 136, (60, 64, 96, 3), np.uint8)
    path = write_video(Path("cut.mp4"), list(noise), movflags="faststart")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    assert main([*TRACK, "video=cut.mp4", "pictures=true"]) == 0
    assert f"ends after frame {len(read_results()[0]) - 1}" in capsys.readouterr().err
    assert not json.loads(Path("out/summary.json").read_text())["complete"]


def test_a_damaged_image_in_a_directory_keeps_the_frames_before_it(capsys):
    shutil.copytree("clips/disc/masks", "frames")
    Path("frames/00009.png").write_bytes(b"")
    assert main([*TRACK, "video=frames"]) == 1
    assert "00009.png is damaged" in capsys.readouterr().err and len(read_results()[0]) == 9


def test_a_full_disk_prints_one_line_and_leaves_complete_rows(capsys, monkeypatch):
    def write_until_full(path, content):
        if path.name == "00004.png":
            raise OSError(errno.ENOSPC, "No space left on device", str(path))
        path.write_bytes(content)

    monkeypatch.setattr(output_directory, "write_atomically", write_until_full)
    assert main(TRACK) == 1
    assert "The disk is full" in capsys.readouterr().err and len(read_results()[0]) == 4


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_run_leaves_valid_results(signal_number):
    write_video(Path("long.mp4"), [render_labels(draw_disc_labels(index)) for index in range(600)])
    arguments = [*TRACK, f"video={Path.cwd()}/long.mp4", f"output={Path.cwd()}/out", "lag=5"]
    process = subprocess.Popen(
        [
            sys.executable,
            "-m",
            "tests.fake_tracker",
            *arguments,
            "obverse.mask=null",
            "obverse.box=[8,8,24,24]",
        ],
        cwd=Path(__file__).parents[2],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while process.poll() is None and not Path("out/masks/00003.png").exists():
        time.sleep(0.01)
    process.send_signal(signal_number)
    errors = process.communicate()[1]
    assert process.returncode and "Traceback" not in errors
    rows, masks = read_results()
    assert 3 <= len(rows) < 600 and all(mask.any() for mask in masks)
    if signal_number != signal.SIGKILL:
        assert json.loads(Path("out/summary.json").read_text())["frames"] == len(rows)
    assert main([*TRACK, "end=2"]) == 0
    assert len(list(Path("out/masks").iterdir())) == 2


def test_memory_does_not_grow_with_the_video():
    frames = [render_labels(draw_disc_labels(index, size=(320, 180))) for index in range(400)]
    prompts = PromptConfig(box=((8, 12, 24, 24),))
    request = TrackRequest(
        video=str(write_video(Path("long.mp4"), frames)),
        obverse=prompts,
        output=Path(),
        pictures=False,
    )
    peaks = []
    for end in (40, 40, 400):
        tracemalloc.start()
        track_video(replace(request, end=end, output=Path(f"out{len(peaks)}")))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]


@pytest.mark.parametrize(
    ("size", "overlay_size"), [((95, 63), (96, 64)), ((3840, 2160), (1920, 1080))]
)
def test_the_overlay_keeps_variable_timestamps_and_fits_any_size(size, overlay_size):
    ticks, labels = [0, 4, 500], [draw_disc_labels(index, size=size) for index in range(3)]
    write_video(Path("a.mkv"), list(map(render_labels, labels)), "ffv1", "yuv444p", ticks)
    assert main(["track", "video=a.mkv", "obverse.box=[8,12,24,24]", "output=out"]) == 0
    assert compute_mask_iou(read_results()[1][2], labels[2]) > 0.95
    with av.open("out/overlay.mp4") as overlay:
        overlay_frames = [
            (round(1000 * frame.time), (frame.width, frame.height)) for frame in overlay.decode()
        ]
    assert overlay_frames == [(tick, overlay_size) for tick in ticks]
