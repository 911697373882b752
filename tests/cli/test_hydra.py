"""Config groups, `--cfg job`, sweeps, launcher plug-ins and completion."""

import json
import os
import pkgutil
import shutil
import subprocess
import sys
from dataclasses import asdict, replace
from pathlib import Path

import pytest
import yaml

from coinkeras import zoo
from coinkeras.cli.commands import import_command, track, train
from coinkeras.cli.main import COMMANDS, main
from coinkeras.cli.schema import list_options
from coinkeras.common.config.groups import list_group_choices, read_group
from coinkeras.common.config.validation import get_default_arguments
from coinkeras.detection import presets as detection_presets
from coinkeras.tracking import presets as tracking_presets
from coinkeras.zoo.architectures import ARCHITECTURES
from coinkeras.zoo.records import get_run_files, locate_checkpoint


@pytest.fixture(autouse=True)
def change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def print_config(capsys):
    """Returns the parsed output of `--cfg job` for a command line."""

    def run_command(*arguments):
        assert main([*arguments, "--cfg", "job"]) == 0
        return yaml.safe_load(capsys.readouterr().out)

    return run_command


@pytest.fixture
def requests(monkeypatch):
    """Collects the requests of `track` and `train` instead of running them."""
    collected = []
    for command in (track, train):
        monkeypatch.setattr(command, "run_command", collected.append)
    return collected


def write_config(name, text):
    path = Path("my_conf", f"{name}.yaml")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"# @package _global_\n{text}\n")
    return ["--config-dir", "my_conf"]


def convert_to_json(value):
    return json.loads(json.dumps(value))


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("track", tracking_presets.PRESETS["fast"]),
        ("track preset=accurate", tracking_presets.PRESETS["accurate"]),
        ("export tracker tracker=thesis", tracking_presets.PRESETS["thesis"]),
        ("track preset=segmenter_vgg16", tracking_presets.PRESETS["thesis"]),
        ("detect detector=accurate", detection_presets.PRESETS["accurate"]),
        ("evaluate dataset=coco preset=thesis", detection_presets.PRESETS["thesis"]),
        ("evaluate dataset=davis preset=thesis", tracking_presets.PRESETS["thesis"]),
    ],
)
def test_the_printed_config_has_the_presets_values(print_config, arguments, expected):
    config = print_config(*arguments.split())
    assert {name: config[name] for name in asdict(expected)} == convert_to_json(asdict(expected))


def test_a_named_verifier_brings_its_fitted_threshold(print_config, tmp_path):
    files = get_run_files(tmp_path)
    shutil.copy(locate_checkpoint("tdid_verifier").weights, files.weights)
    replace(zoo.read_record("tdid_verifier"), thresholds={"threshold": 0.25}).save(files.record)
    assert print_config("detect", f"verifier={tmp_path}")["threshold"] == 0.25
    assert print_config("detect", f"verifier={tmp_path}", "threshold=0.9")["threshold"] == 0.9


def test_a_config_file_selects_a_preset_and_null_restores_its_value(requests):
    flags = write_config("mine/toss", "preset: accurate\nviews: 7\nseed: 4\nlag: null")
    assert main(["track", "+mine=toss", "video=a", "output=b", "seed=null", *flags]) == 0
    config = requests[0].resolve_tracker_config()
    assert (config.views, config.semantic, config.seed, requests[0].lag) == (7, True, 0, 30)


@pytest.mark.parametrize("name", COMMANDS)
def test_every_option_has_a_description(name):
    options = list_options(import_command(name.replace(" ", "_")).Request)
    assert [key for key, option in options.items() if not option.description] == []


def test_every_experiment_composes_with_a_valid_role(requests):
    for name in list_group_choices("experiment"):
        data_root = f"data.root={Path(__file__).parent}"
        assert main(["train", f"experiment={name}", data_root, "output=b"]) == 0
        if architecture := requests[-1].model.get("architecture"):
            assert requests[-1].role in ARCHITECTURES[architecture].roles
        is_second_stage = requests[-1].recipe.get("is_second_stage", False)
        assert is_second_stage == (requests[-1].role == "second_verifier")


def test_training_groups_take_precedence_over_the_experiment(print_config):
    flags = write_config("experiment/mine", "defaults: [tdid_full, _self_]\nstrategy: one_device")
    config = print_config("train", "experiment=mine", *flags)
    assert (config["optimizer"]["kind"], config["model"]["width"]) == ("sgd", 512)
    groups = ["optimizer=adam", "model=fast_tdid", "strategy=mirrored"]
    config = print_config("train", "experiment=mine", *groups, *flags)
    assert (config["optimizer"]["kind"], config["strategy"]) == ("adam", "mirrored")
    assert config["model"] == {"architecture": "fast_tdid", "pretrained": True}


def test_replacing_a_function_drops_the_previous_functions_defaults(requests):
    flags = write_config(
        "experiment/mine",
        "defaults: [segmenter_vgg16, _self_]\nrecipe: {function: 'a.b:c', size: 3, gain: null}",
    )
    assert main(["train", "experiment=mine", "data.root=my_conf", "output=b", *flags]) == 0
    assert requests[0].recipe == {"function": "a.b:c", "size": 3}


def test_the_model_and_recipe_groups_declare_their_functions_defaults():
    models, recipes = read_group("model"), read_group("recipe")
    for values in [*models.values(), *recipes.values()]:
        target = values.pop("_target_", None) or ARCHITECTURES[values.pop("architecture")].builder
        assert values == convert_to_json(get_default_arguments(pkgutil.resolve_name(target)))


@pytest.mark.parametrize("subdir", ["${hydra.job.override_dirname}", "${hydra_override_dirname:}"])
def test_sweep_directories_can_be_named_after_the_overrides(requests, subdir):
    arguments = ["-m", "video=a.mp4", "preset=fast,thesis", "output=out"]
    assert main(["track", *arguments, f"hydra.sweep.subdir={subdir}"]) == 0
    assert [request.output for request in requests] == [
        Path.cwd() / "out" / f"preset={preset},video=a.mp4" for preset in ("fast", "thesis")
    ]
    assert [request.overrides["views"] for request in requests] == [12, 300]


def test_the_sweep_directory_and_parameters_can_come_from_hydras_config(requests):
    flags = write_config("mine/sweep", "hydra: {sweeper: {params: {lag: '1,2'}}}")
    arguments = ["-m", "video=a", "hydra.sweep.dir=elsewhere", "+mine=sweep", *flags]
    assert main(["track", *arguments]) == 0
    assert [(request.lag, request.output) for request in requests] == [
        (lag, Path.cwd() / "elsewhere" / str(index)) for index, lag in enumerate((1, 2))
    ]


@pytest.mark.parametrize(
    ("argument", "message"),
    [("lag=1,-1", "lag=-1 is not valid"), ("hydra.sweep.subdir=same", "Two jobs would write")],
)
def test_an_invalid_sweep_runs_no_job(requests, run_rejected, argument, message):
    assert message in run_rejected("track", "-m", "video=a,b", "output=out", argument)
    assert not requests and not Path("out").exists()


def test_the_joblib_launcher_runs_jobs_in_workers_and_reports_their_errors():
    """`zoo` needs no TensorFlow; `track` fails in its worker, after the preset has resolved."""

    def run_sweep(*arguments):
        launcher = ["-m", "hydra/launcher=joblib", "hydra.launcher.n_jobs=2"]
        command = [sys.executable, "-m", "coinkeras", *arguments, *launcher]
        return subprocess.run(command, capture_output=True, text=True)

    process = run_sweep("zoo", "name=tdid_fast,segmenter_vgg16", "hydra.sweep.dir=records")
    assert process.returncode == 0, process.stderr
    assert "fast_tdid" in process.stdout and "thesis_segmenter" in process.stdout
    process = run_sweep(
        "track", "video=none.mp4", "obverse.mask=a.png", "preset=fast,accurate", "output=out"
    )
    assert process.returncode == 1 and "Traceback" not in process.stderr
    assert "none.mp4 does not exist" in process.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("tr", "track train"),
        ("export ", "detector tracker"),
        ("track obverse.m", "obverse.mask="),
        ("export detector detector=a", "detector=accurate detector=accurate_v1"),
        ("train experiment=fine", "experiment=finetune"),
        ("train experiment=tdid_fast recipe.sc", "recipe.scene="),
    ],
)
def test_tab_completion(monkeypatch, capsys, line, expected):
    monkeypatch.setenv("COMP_LINE", f"coinkeras {line}")
    assert main(["-sc", "query=bash"]) == 0
    assert capsys.readouterr().out.split() == expected.split()


def test_the_completion_script_registers_the_command(capsys):
    assert main(["-sc", "install=bash"]) == 0
    assert capsys.readouterr().out.endswith("-F hydra_bash_completion coinkeras\n")


def test_the_library_reads_presets_without_hydra_and_enables_gpu_memory_growth():
    script = (
        "import os, sys, coinkeras.tracking.presets, coinkeras.detection.presets\n"
        "assert not {'hydra', 'omegaconf'} & set(sys.modules)\n"
        "assert os.environ['TF_FORCE_GPU_ALLOW_GROWTH'] == 'true'"
    )
    environment = {name: value for name, value in os.environ.items() if not name.startswith("TF_")}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
