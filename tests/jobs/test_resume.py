"""A run resumes after options were added and after presets or experiment files changed."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from coinkeras import zoo
from coinkeras.cli.main import main
from coinkeras.tracking.presets import PRESETS

EXPERIMENT = """# @package _global_
recipe: {_target_: resumable_recipe.create_task, gain: 1}
model: {%s}
init: thesis
steps: 1
batch_size: 1
optimizer: {learning_rate: 0.01}
"""
RECIPE = """from tests.training import toy_recipe
def create_task(model, data, gain: float = 1.0, offset: int = 0):
    assert isinstance(gain, float)
    return toy_recipe.task(model, data)
"""
TRAIN = ["train", "experiment=mine", "data.root=data", "output=run", "--config-dir", "my_conf"]


@pytest.fixture(scope="module")
def run_root(tmp_path_factory):
    root = tmp_path_factory.mktemp("resume")
    (root / "my_conf/experiment").mkdir(parents=True)
    (root / "my_conf/experiment/mine.yaml").write_text(EXPERIMENT % "")
    (root / "data").mkdir()
    (root / "data/sample.txt").touch()
    (root / "resumable_recipe.py").write_text(RECIPE)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root)
        patch.syspath_prepend(root)
        assert main(TRAIN) == 0
        shutil.copytree("run", "original")
        yield root


@pytest.fixture(autouse=True)
def restore_older_run(run_root):
    """Restores the run as a version without a top-level, nested, recipe and builder option."""
    shutil.copytree("original", "run", dirs_exist_ok=True)
    Path("my_conf/experiment/mine.yaml").write_text(EXPERIMENT % "")
    config = json.loads(Path("run/config.json").read_text())
    del config["precision"], config["optimizer"]["momentum"], config["recipe"]["gain"]
    Path("run/config.json").write_text(json.dumps(config))
    replace(zoo.read_record("run"), arguments={}).save(Path("run/record.json"))


def test_a_run_resumes_with_new_defaults_and_with_its_recorded_model(monkeypatch):
    monkeypatch.setitem(PRESETS, "thesis", PRESETS["fast"])
    Path("my_conf/experiment/mine.yaml").write_text(EXPERIMENT % "architecture: fast_segmenter")
    record = Path("run/record.json").read_bytes()
    assert main(TRAIN) == 0
    assert Path("run/record.json").read_bytes() == record
    assert zoo.read_record("run").role == "segmenter_thesis"


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("precision=mixed_bfloat16", "precision=float32, not mixed_bfloat16"),
        ("optimizer.momentum=0.5", "optimizer.momentum=0.9, not 0.5"),
        ("recipe.offset=2", "recipe.offset=0, not 2"),
        ("model.architecture=fast_segmenter", "=thesis_segmenter, not fast_segmenter"),
    ],
)
def test_a_new_option_must_keep_its_default(option, message, capsys):
    assert main([*TRAIN, option]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
