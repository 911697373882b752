import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from coinkeras.cli.main import main
from coinkeras.data.datasets.objects import read_objects
from coinkeras.data.datasets.reader import read_dataset
from coinkeras.data.track_results import read_rows
from tests.exports import write_file
from tests.media import CLIP_SIDES, draw_disc_labels, render_labels

pytestmark = pytest.mark.usefixtures("clip", "trackers")
FLIPS = ("evaluate", "dataset=flips", "data.root=clips", "output=out")


def run_evaluation(*arguments):
    assert main(arguments) == 0
    return json.loads(Path("out/summary.json").read_text())


def save_image(pixels, path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


def test_flip_metrics_match_the_expected_values(clip, capsys):
    truth = (clip / "truth.csv").read_text()
    truth = truth.replace("19,1,obverse,14", "19,1,reverse,14").replace(
        "\n3,1,obverse,14", "\n3,1,obverse,85"
    )
    (clip / "truth.csv").write_text(truth)
    save_image(draw_disc_labels(40), clip / "masks/00003.png")
    save_image(draw_disc_labels(45), clip / "masks/00004.png")
    clip.rename("clips/=disc")
    mean = run_evaluation(*FLIPS)["mean"]
    # Of 20 frames, 2 are given and 1 is edge-on; 3 more show nothing.
    assert mean["J"] == pytest.approx(16 / 17, abs=0.01)
    assert mean["side_accuracy"] == pytest.approx(13 / 14)
    assert (mean["flip_f1"], mean["tilt_error"]) == pytest.approx((2 / 3, 4))
    assert mean["fps"] > 0 and "setup_s" in capsys.readouterr().out
    assert [row["clip"] for row in read_rows(Path("out/scores.csv"))] == ["'=disc", "mean"]


@pytest.mark.parametrize("row", ["1,1,obverse,5", "0,1,heads,5", "0,1,obverse,nan", "0,1", ""])
def test_invalid_ground_truth_is_rejected(clip, run_rejected, row):
    (clip / "truth.csv").write_text(f"frame,visible,side,tilt_deg\n{row}\n")
    assert "truth.csv has" in run_rejected(*FLIPS)


def test_options_limit_what_the_tracker_is_given(trackers):
    run_evaluation(*FLIPS)
    run_evaluation(*FLIPS, "clips=disc", "obverse_only=true", "boxes=true", "cues=[shape]")
    full, limited = trackers
    assert (full.reverse[0].mask == draw_disc_labels(6)).all()
    assert not limited.reverse and limited.config.cues == ("shape",)
    assert limited.obverse[0].mask is None and limited.obverse[0].box == (8, 12, 25, 25)


def test_results_that_serve_as_ground_truth_are_not_replaced(clip, run_rejected):
    (clip / "masks").rename("truth")
    track = ["track", f"video={clip}/video.mp4", "obverse.mask=truth/00000.png", f"output={clip}"]
    assert main([*track, "pictures=false"]) == 0
    assert "is an input" in run_rejected(*FLIPS, f"output={clip}")
    assert len(list(clip.glob("masks/*.png"))) == len(CLIP_SIDES)


def write_real_clip(name, reverse_frames):
    """Write the disc clip in the real layout, with side labels that may contradict the video."""
    directory = Path("real", name)
    shutil.copytree("clips/disc", directory, ignore=shutil.ignore_patterns("*.png"))
    for index in (0, 2, 6, 8):
        save_image(
            draw_disc_labels(45 if index == 8 else index) > 0, directory / f"masks/{index:05d}.png"
        )
    prompts = [
        {"frame": 0, "box": [8, 12, 25, 25]},
        {"frame": 6, "side": "reverse", "box": [14, 12, 25, 25]},
    ]
    (directory / "prompts.json").write_text(json.dumps({"format": 1, "objects": {"a": prompts}}))
    sides = ["reverse" if index in reverse_frames else "obverse" for index in range(20)]
    rows = [f"{index},{side},{int(index != 4)}" for index, side in enumerate(sides)]
    (directory / "sides.csv").write_text("\n".join(["frame,side,scored", *rows]))
    return directory


@pytest.mark.parametrize("obverse_only", ["false", "true"])
def test_real_clips_are_scored_on_the_same_frames_and_flips_are_pooled(trackers, obverse_only):
    write_real_clip("matching", range(5, 15))
    write_real_clip("no-flip", ())
    write_real_clip("no-flip-again", ())
    (write_real_clip("no-sides", ()) / "sides.csv").unlink()
    summary = run_evaluation(
        "evaluate", "dataset=real", "data.root=real", "output=out", f"obverse_only={obverse_only}"
    )
    assert trackers[0].obverse[0].box == (8, 12, 25, 25)
    assert (not trackers[0].reverse) == (obverse_only == "true")
    # Frames 0 and 6 are prompts and frame 4 is not scored. The disc is absent on 3 of the other 17.
    matching, no_flip = summary["clips"]["matching"], summary["clips"]["no-flip"]
    assert matching["J"] == pytest.approx(1 / 2, abs=0.01)
    assert (matching["side_accuracy"], matching["confident_errors"]) == (pytest.approx(14 / 17), 0)
    assert no_flip["side_accuracy"] == pytest.approx(8 / 17)
    assert no_flip["confident_errors"] == pytest.approx(6 / 17)
    assert "side_accuracy" not in summary["clips"]["no-sides"]
    # 2 true flips, 6 reported and 2 matched. The mean over clips would be 1/3.
    assert summary["mean"]["flip_f1"] == pytest.approx(1 / 2)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("prompts.json", "{", "prompts.json is not valid"),
        ("prompts.json", '{"format": 1, "objects": {"a": [{"frame": 0}]}}', "Prompt 1 of 'a'"),
        ("prompts.json", '{"format": 1, "objects": {"a": []}}', "one obverse box"),
        ("sides.csv", "frame,side,scored\n0,heads,1", "has the row 0,heads,1"),
        ("masks/first.png", "", "not named by a frame index"),
    ],
)
def test_an_invalid_real_clip_is_rejected(run_rejected, name, content, message):
    (write_real_clip("disc", ()) / name).write_text(content)
    assert message in run_rejected("evaluate", "dataset=real", "data.root=real", "output=out")


def test_davis_excludes_the_first_and_last_frames():
    for index in range(5):
        save_image(
            render_labels(draw_disc_labels(index)), f"D/JPEGImages/480p/disc/{index:05d}.jpg"
        )
        truth = draw_disc_labels(index if index < 4 else 45, 255)
        save_image(truth, f"D/Annotations/480p/disc/{index:05d}.png")
    Path("D/ImageSets/2016").mkdir(parents=True)
    Path("D/ImageSets/2016/val.txt").write_text("disc\n")
    run_evaluation(*FLIPS)
    mean = run_evaluation("evaluate", "dataset=davis", "data.root=D", "output=out", "clips=[disc]")[
        "mean"
    ]
    assert mean["J"] > 0.9 and mean["F"] == 1 and "side_accuracy" not in mean
    assert len(list(Path("out/clips/disc/masks").iterdir())) == 5


def test_ctr_has_one_based_frames_and_sparse_masks(trackers):
    for index, side in enumerate(CLIP_SIDES):
        save_image(
            render_labels(draw_disc_labels(index, side)), f"C/images/disc/{index + 1:08d}.jpg"
        )
        if index % 2 == 0:
            truth = draw_disc_labels(index, (0, 255, 128)[side])
            save_image(truth, f"C/segmentations/disc/{index + 1:08d}.png")
    mean = run_evaluation("evaluate", "dataset=ctr", "data.root=C", "output=out")["mean"]
    assert mean["J"] > 0.9 and mean["side_accuracy"] == 1
    assert (trackers[0].reverse[0].mask == draw_disc_labels(6)).all()


def test_binary_ctr_masks_are_rejected(run_rejected):
    for index in range(3):
        save_image(render_labels(draw_disc_labels(index)), f"C/images/disc/{index:08d}.jpg")
        save_image(draw_disc_labels(index, 255), f"C/segmentations/disc/{index:08d}.png")
    assert "give no side" in run_rejected("evaluate", "dataset=ctr", "data.root=C", "output=out")


def test_davis_2017_is_scored_per_object_and_without_void(trackers, run_rejected):
    arguments = ("evaluate", "dataset=davis", "data.root=D", "output=out")
    write_file(Path("D/ImageSets/2017/val.txt"), "discs\n")
    for index in range(4):
        truth = draw_disc_labels(index) + draw_disc_labels(45, 2)
        save_image(render_labels(truth.clip(0, 1)), f"D/JPEGImages/480p/discs/{index:05d}.png")
        if index:
            truth[24:, 50:] = 0  # The tracker's mask is twice as large.
        truth[:18, :40] = 255  # Void covers some background and a part of the first object.
        save_image(truth, f"D/Annotations/480p/discs/{index:05d}.png")
        if index == 1:
            assert "frame to score" in run_rejected(*arguments)
    summary = run_evaluation(*arguments)
    scores = {name: clip_scores["J"] for name, clip_scores in summary["clips"].items()}
    assert scores == pytest.approx({"discs/1": 1, "discs/2": 208 / 441})
    assert summary["mean"]["J"] == pytest.approx(sum(scores.values()) / 2)
    assert [session.names for session in trackers] == [("1", "2")]
    run_evaluation(*arguments)  # The objects' directories are replaced.


def test_frames_labeled_in_cvat_are_scored_with_their_sides(capsys):
    tracks = ""
    for index, side in enumerate(CLIP_SIDES):
        save_image(render_labels(draw_disc_labels(index, side)), f"V/images/frame_{index:06d}.PNG")
        geometry = f'cx="{20.5 + index}" cy="24.5" rx="12" ry="12" outside="{int(not side)}"'
        label = "Reverse" if side == 2 else "Obverse"
        tracks += (
            f'<track id="{index}" label="{label}"><ellipse frame="{index}" {geometry}/></track>'
        )
    write_file(Path("V/annotations.xml"), f"<annotations>{tracks}</annotations>")
    summary = run_evaluation("evaluate", "dataset=frames", "data.root=V", "output=out")
    assert summary["mean"]["J"] > 0.9 and summary["mean"]["side_accuracy"] == 1
    assert summary["data"]["skipped"] == {"image that no annotation file lists": 3}
    assert "Skipped: 3 × image" in capsys.readouterr().out


@pytest.mark.parametrize("layout", ["coco", "yolo"])
def test_labels_that_track_writes_are_a_dataset(clip, run_rejected, layout):
    track = ["track", f"video={clip}/video.mp4", f"obverse.mask={clip}/masks/00000.png"]
    assert main([*track, "output=set", "pictures=false", f"formats=[{layout}]"]) == 0
    dataset = read_dataset("set", layout=layout)
    assert sum(len(scene.labels) for scene in dataset.scenes) == np.count_nonzero(CLIP_SIDES)
    assert {labels.max() for track in read_objects("set") for _, labels in track} >= {1, 2}
    assert "is an input" in run_rejected(
        "evaluate", f"dataset={layout}", "data.root=set", "output=set"
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("dataset=flip", "Did you mean flips?"),
        ("clips=[disk]", "Did you mean disc?"),
        ("data.root=nowhere", "nowhere contains no clips"),
        ("dataset=davis", "ImageSets"),
        ("dataset=coco boxes=true", "tracking only"),
        ("dataset=coco pictures=true", "tracking only"),
        ("dataset=coco views=3", "views is an option of tracking only"),
        ("zoom=2", "zoom is an option of detection only"),
    ],
)
def test_invalid_options_get_one_line(run_rejected, arguments, message):
    assert message in run_rejected(*FLIPS, *arguments.split())
