"""Argument parsing and error messages, which all commands share, tested through `track`."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st

from coinkeras.cli.commands import track, train
from coinkeras.cli.main import COMMANDS, main
from coinkeras.data.output_directory import OutputDirectory
from coinkeras.zoo.records import locate_checkpoint


def compose_requests(*arguments):
    jobs = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(track, "run_command", jobs.append)
        assert main(["track", *arguments]) == 0
    return jobs


@settings(max_examples=12)
@given(st.text(" ,=()[]{}'\"\\~*?#:@+-_.$%1eü硬", min_size=1, max_size=10).map("a{}".format))
@example("Münze (1), slow.mov")
@example("[final] a=b.mp4")
@example("~draft.mp4")
@example("2024_01")
@example("1.10")
@example("true")
def test_a_path_is_passed_verbatim(name):
    name = name.replace("${", "$")
    (request,) = compose_requests(f"video={name}", f"obverse.mask={name}", f"output={name}")
    assert request.video == name
    assert request.output == request.obverse.mask[0] == Path(name)


def test_names_that_look_like_hydra_syntax_are_files_if_they_exist(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("${take}.mp4", "[a,b]"):
        Path(name).touch()
    (job,) = compose_requests(
        "video=${take}.mp4", "obverse.mask=[a,b]", "output=x${seed}", "seed=3"
    )
    assert (job.video, job.output) == ("${take}.mp4", Path("x3"))
    assert job.obverse.mask == (Path("[a,b]"),)


def test_lists_single_values_home_and_hydra_quotes():
    (request,) = compose_requests(
        *("video='a b.mp4'", "output=~/out", "obverse.mask=[ä (1).png, b\\,c.png]", "cues=shape"),
        *("obverse.frame=[0,7]", "reverse.box=[1,2,3,4.5]", "reverse.frame=3"),
    )
    assert (request.video, request.output) == ("a b.mp4", Path.home() / "out")
    assert compose_requests("video=~/a.mp4", "output=x")[0].video == str(Path.home() / "a.mp4")
    assert request.obverse.mask == (Path("ä (1).png"), Path("b,c.png"))
    assert (request.overrides["cues"], request.obverse.frame) == (("shape",), (0, 7))
    assert (request.reverse.box, request.reverse.frame) == (((1, 2, 3, 4.5),), (3,))


def test_a_list_of_directories_for_a_recipe_needs_no_quotes(tmp_path, monkeypatch):
    monkeypatch.setattr(train, "run_command", (jobs := []).append)
    arguments = ["experiment=tdid_fast", f"data.root={Path(__file__).parent}", f"output={tmp_path}"]
    assert main(["train", *arguments, "recipe.more_data=[Münzen (1), ~/b]", "recipe.scene=64"]) == 0
    assert (jobs[0].recipe["more_data"], jobs[0].recipe["scene"]) == (["Münzen (1)", "~/b"], 64)


def test_a_sweep_splits_at_commas_and_gives_each_job_a_directory(tmp_path):
    output = tmp_path / "sweep (1)"
    jobs = compose_requests(
        "video=ü (1).mp4,b\\,c.mp4", "-m", "cues=[shape,dynamics],[]", f"output={output}"
    )
    assert [(str(job.video), job.overrides["cues"]) for job in jobs] == [
        (video, cues) for video in ("ü (1).mp4", "b,c.mp4") for cues in (("shape", "dynamics"), ())
    ]
    assert [job.output for job in jobs] == [output / str(number) for number in range(4)]
    assert [
        job.lag for job in compose_requests("-m", "video=a", "lag=range(2)", f"output={output}")
    ] == [
        0,
        1,
    ]


@pytest.mark.parametrize(
    ("existing_run", "arguments", "message"),
    [
        ("2", "-m video=a,b", "a longer sweep"),
        (".", "-m video=a,b", "a single run"),
        ("0", "video=a", "a sweep"),
    ],
)
def test_sweeps_and_single_runs_do_not_mix(
    tmp_path, run_rejected, existing_run, arguments, message
):
    with OutputDirectory(tmp_path / existing_run, []) as output:
        output.write_bytes("track.csv", b"")
    assert f"results of {message}." in run_rejected(
        "track", *arguments.split(), f"output={tmp_path}"
    )


def test_a_config_directory_adds_groups(tmp_path, capsys):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/toss.yaml").write_text("# @package _global_\nvideo: toss.mp4\nlag: 5\n")
    assert main(["track", "--config-dir", str(tmp_path), "+mine=toss", "--cfg", "job"]) == 0
    config = yaml.safe_load(capsys.readouterr().out)
    assert (config["video"], config["lag"]) == ("toss.mp4", 5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("trak", "Did you mean track?"),
        ("track vidoe=a.mp4", "no option vidoe. Did you mean video?"),
        ("track obverse.msk=a.png", "Did you mean obverse.mask?"),
        ("track mask=a.png", "Choose from obverse.mask, reverse.mask."),
        ("track reverse_mask=a.png", "Did you mean reverse.mask?"),
        ("train experiment=finetune optimizer.lr=1", "choose from kind, learning_rate"),
        ("track video=a output=b +lags=1", "Did you mean lag?"),
        ("track --video a.mp4", "option=value"),
        ("track video=my clip.mp4", "'clip.mp4' is not of the form"),
        ("track video=a", "output is missing"),
        ("track video=a output=", "output= is empty"),
        ("track video=a output=b lag=-1", "lag=-1 is not valid"),
        ("track video=a output=b lag=1,2", "lag=1,2 is not valid"),
        ("track video=a output=b obverse.box=[1,2,3]", "obverse.box has too few values"),
        ("track video=a output=b obverse.box=1,2,3,4", "Write it as [a,b,...]"),
        ("track video=a output=b fps=inf", "fps=inf is not valid"),
        (f"track video=a output=b end={10**20}", "is not valid"),
        ("zoo name=fast", "fast is a preset. The checkpoints are"),
        ("track video=a output=b obverse=a.png", "obverse.mask"),
        ("track video=a output=b preset=fsat", "coinkeras: fsat is not a preset"),
        ("track video=a output=b cues=[colour]", "colour"),
        ("track video=a output=${nothing}", "nothing"),
        ("track -m video=a,b", "output"),
        ("track --cfg everything", "everything"),
        ("track --config-dir nowhere", "nowhere"),
        ("track video=a output=b tracker=acurate", "Did you mean accurate?"),
        ("track video=a output=b tracker=accurate preset=thesis", "conflicts with preset=thesis"),
        ("track video=a output=b views=2001", "at most 2000"),
        ("evaluate data.root=a output=b", "dataset is missing"),
        ("train data.root=a output=b", "experiment"),
        (
            "train experiment=tdid_verifier data.root=. output=b recipe.is_second_stage=true",
            "role=verifier needs recipe.is_second_stage=false",
        ),
    ],
)
def test_invalid_arguments_get_one_line(run_rejected, arguments, message):
    assert message in run_rejected(*arguments.split())


def test_help_and_input_errors_do_not_load_tensorflow(clip):
    Path("broken").mkdir()
    shutil.copy(locate_checkpoint("segmenter_fast").record, "broken/record.json")
    Path("broken/weights.safetensors").touch()
    script = f"""
import sys
from coinkeras.cli.main import main
for name in {list(COMMANDS)}:
    assert main([*name.split(), "--help"]) == 0
assert main(["track", "video={clip}/video.mp4", "obverse.mask=none.png", "output=out"]) == 1
train = ["train", "experiment=finetune", "data.root=clips", "output=out"]
for argument in ("model.sise=64", "recipe.renderd=1", "init=broken", "output={clip}/truth.csv/run"):
    assert main([*train, argument]) == 1
assert main([*train, "model.size=large"]) == main([*train, "recipe.sets=DAVIS"]) == 1
assert main(["detect", "scenes={clip}/masks", "targets=clips", "output=out"]) == 1
assert main(["evaluate", "dataset=coco", "data.root=clips", "output=out"]) == 1
assert main(["export", "detector", "targets=clips", "output=out"]) == 1
assert main(["export", "tracker", "video=none.mp4", "obverse.mask=a.png", "output=out"]) == 1
assert main(["track", "video={clip}/video.mp4", "preset=broken", "output=out"]) == 1
assert not {{"tensorflow", "keras", "matplotlib"}} & set(sys.modules)
"""
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    assert "A video file, or a directory of frames." in process.stdout
    causes = ["none.png", "mean size?", "mean rendered?", "is damaged", "is a file"]
    causes += ["valid integer", "[a,b,...]", "no images of", "is not a dataset", "no images of"]
    causes += ["none.mp4", "is damaged"]
    for line, cause in zip(process.stderr.splitlines(), causes, strict=True):
        assert cause in line
