import json
from pathlib import Path

import numpy as np
import pytest

from coinkeras import zoo
from coinkeras.cli.main import main
from coinkeras.common.storage.tensor_file import read_tensors
from coinkeras.tracking.presets import resolve_tracker_config
from coinkeras.training.run_directory import RunDirectory
from tests.training.datasets import write_segmentation_dataset


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def test_init_and_freeze_preserve_fine_tuned_layers_across_runs(toy):
    assert toy.run_training("first", "steps=2", "freeze=[block2,block3,block4,block5]") == 0
    first = toy.root / "first"
    assert (
        toy.run_training("second", "steps=2", f"init={first}", "freeze=[backbone,classifier]") == 0
    )
    before, after = (
        read_tensors(toy.root / r / "weights.safetensors")[0] for r in ("first", "second")
    )
    assert before.keys() == after.keys()
    same = {key.split("/")[-2] for key in before if np.array_equal(before[key], after[key])}
    assert same == {"block1_conv1", "block1_conv2", "classifier"}
    kernel = zoo.load(toy.root / "second").get_layer("backbone").get_layer("block1_conv1").kernel
    np.testing.assert_array_equal(kernel, before["backbone/block1_conv1/kernel"])
    assert zoo.read_record(toy.root / "second").trained.endswith("its block1")
    assert json.loads((first / "config.json").read_text())["optimizer"]["kind"] == "adam"


def test_mixed_precision_stays_near_float32_and_stores_float32(toy):
    options = ("steps=2", "optimizer.kind=sgd")
    assert (
        toy.run_training("full", *options)
        == toy.run_training("mixed", *options, "precision=mixed_bfloat16")
        == 0
    )
    full, mixed = (read_tensors(toy.root / r / "weights.safetensors")[0] for r in ("full", "mixed"))
    for key, value in full.items():
        np.testing.assert_allclose(mixed[key], value, atol=2e-4, strict=True)
    assert any(not np.array_equal(mixed[key], value) for key, value in full.items())


def test_a_run_rejects_other_options_and_concurrent_writers(toy, capsys):
    assert toy.run_training("run", "steps=1") == 0
    directory = toy.root / "run"
    before = read_files(directory)
    assert toy.run_training("run", "steps=1", "optimizer.learning_rate=0.5") == 1
    assert "optimizer.learning_rate=0.001, not 0.5" in capsys.readouterr().err
    with RunDirectory(
        directory, json.loads((directory / "config.json").read_text())
    ).acquire_lock():
        assert toy.run_training("run", "steps=1") == 1
    assert "Another run is writing" in capsys.readouterr().err
    assert read_files(directory) == before


def test_a_run_does_not_resume_on_other_data(toy, capsys):
    (data_path := toy.root / "conf" / "mask.png").write_bytes(b"first")
    options = ("steps=1", "output=" + str(toy.root / "conf" / "run"))  # Inside data.root.
    assert toy.run_training("run", *options) == 0
    data_path.write_bytes(b"other")
    before = read_files(toy.root)
    assert toy.run_training("run", *options) == 1
    assert "differ from those that" in capsys.readouterr().err
    assert read_files(toy.root) == before
    data_path.write_bytes(b"first")
    assert toy.run_training("run", *options) == 0


def test_a_run_that_loses_to_its_parent_says_so_and_keeps_the_parent(toy, capsys):
    options = ("recipe.function=toy_recipe:create_declining_task", "init=segmenter_vgg16")
    assert toy.run_training("run", "steps=1", *options) == 0
    output = capsys.readouterr().out
    assert "parent 0.9130, result 0.7530 at step 1. Training did not beat the parent" in output
    assert "Use it" not in output
    np.testing.assert_equal(zoo.read_weights(toy.root / "run"), zoo.read_weights("segmenter_vgg16"))


def test_files_of_other_programs_are_not_replaced(toy, capsys):
    (toy.root / "mine").mkdir()
    (toy.root / "mine" / "config.json").write_text('{"theme": "dark"}')
    before = read_files(toy.root)
    assert toy.run_training("mine") == 1
    assert "config.json belongs to no resumable run" in capsys.readouterr().err
    assert read_files(toy.root) == before


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("steps=0", "steps=0 must be at least 1"),
        ("optimizer.learning_rate=-1", "must be above 0"),
        ("data.root=nowhere", "nowhere is not a directory"),
        ("init=fsat", "Did you mean fast?"),
        ("strategy=mirror", "mirrored"),
        ("freeze=backbon", "Did you mean backbone?"),
        ("freeze=[backbone,branch,classifier]", "Every layer is frozen"),
        ("model.pretrianed=false", "Did you mean pretrained?"),
        ("model.pretrained=perhaps", "model.pretrained=perhaps is not valid"),
        ("+recipe.size=3", "There is no option recipe.size"),
        ("role=verifier", "Use role=segmenter_thesis"),
        ("recipe.function=absent:task", "cannot be imported"),
    ],
)
def test_invalid_options_get_one_line_and_write_no_checkpoint(toy, option, message, capsys):
    assert toy.run_training("run", option) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not list(toy.root.glob("run/*.safetensors"))


def test_fine_tuning_the_fast_preset_on_a_directory_gives_a_preset(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_segmentation_dataset(Path("my coin"), 1)
    options = ["data.root=my coin", "init=fast", "steps=2", "batch_size=1", "output=run [1]"]
    assert main(["train", "experiment=finetune", *options]) == 0
    assert "was not validated" in capsys.readouterr().out
    parent, tuned = map(zoo.read_weights, (resolve_tracker_config("fast").checkpoint, "run [1]"))
    assert parent.keys() == tuned.keys()
    assert 0 < max(np.abs(tuned[key] - parent[key]).max() for key in parent) < 0.01
    assert resolve_tracker_config("run [1]").checkpoint == "run [1]"
    assert zoo.read_record("run [1]").data_summaries[0]["image_count"] == 1


def test_the_thesis_recipe_trains_and_records_its_fitted_threshold(tmp_path):
    write_segmentation_dataset(tmp_path, 8)
    options = ["recipe.crop=32", "steps=1", f"output={tmp_path / 'run'}"]
    assert main(["train", "experiment=segmenter_vgg16", f"data.root={tmp_path}", *options]) == 0
    metrics = zoo.read_record(tmp_path / "run").validation["result"]
    assert 0 < metrics["score"] <= 1 and 0 < metrics["threshold"] < 1
    config, preset = map(resolve_tracker_config, (tmp_path / "run", "thesis"))
    assert (config.threshold, config.views) == (metrics["threshold"], preset.views)
