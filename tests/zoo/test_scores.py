"""The records' benchmark scores belong to the shipped weights."""

import json
import runpy
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from coinkeras import zoo
from coinkeras.jobs.evaluate_request import BenchmarkSource, EvaluateRequest
from coinkeras.jobs.preset_request import PresetRequest, resolve_preset
from coinkeras.zoo import records

TOOL = runpy.run_path(str(Path(__file__).parents[2] / "tools/record_scores.py"))
REMEDY = "Run coinkeras evaluate, and then tools/record_scores.py."
UNSCORED = pytest.mark.xfail(strict=True, reason="It has not been run on a whole dataset.")


@pytest.mark.parametrize("name", zoo.list_checkpoints())
def test_scores_were_measured_with_the_shipped_weights(name):
    record = zoo.read_record(name)
    if record.scores:
        assert name in record.scored_checksums, REMEDY
        assert TOOL["has_current_checksums"](record.scored_checksums), REMEDY


@pytest.mark.parametrize("task", ["tracking", "detection"])
@pytest.mark.parametrize("preset", ["fast", "accurate", pytest.param("thesis", marks=UNSCORED)])
def test_every_checkpoint_of_a_preset_has_scores(task, preset):
    names = PresetRequest().serialize(resolve_preset(task, preset))["checksums"]
    assert names and all(zoo.read_record(name).scores for name in names), REMEDY


@pytest.fixture
def write_summary(tmp_path, monkeypatch):
    """Copy the records, and return a function that writes a summary of the `fast` detector."""
    directory = shutil.copytree(records.SHIPPED_DIRECTORY, tmp_path / "zoo")
    monkeypatch.setattr(records, "SHIPPED_DIRECTORY", directory)

    def write_file(name, **changes):
        request = EvaluateRequest(dataset="coco", data=BenchmarkSource(Path(name)), output=tmp_path)
        config = request.serialize(resolve_preset("detection", "fast")) | changes
        path = tmp_path / f"{name}.json"
        path.write_text(json.dumps({"figures": {"AP50": 0.12345}, "config": config}, default=str))
        return path

    yield write_file
    shutil.rmtree(directory)


def test_a_retrained_stage_outdates_the_scores_of_its_preset(write_summary):
    config = resolve_preset("detection", "fast")
    TOOL["record_scores"]([write_summary("first")])
    TOOL["record_scores"]([write_summary("second")])
    for name in (config.checkpoint, config.verifier):
        scores = zoo.read_record(name).scores
        assert scores["first AP50 (fast)"] == scores["second AP50 (fast)"] == 0.123
    outdated_summary = write_summary("third")
    retrained_record = replace(zoo.read_record(config.verifier), checksum="0" * 64)
    retrained_record.save(records.get_shipped_files(config.verifier).record)
    with pytest.raises(SystemExit, match="does not score the shipped weights"):
        TOOL["record_scores"]([outdated_summary])
    TOOL["record_scores"]([])
    assert not zoo.read_record(config.checkpoint).scores


@pytest.mark.parametrize("change", [{"clips": ["a"]}, {"max_side": 640}])
def test_a_summary_of_other_options_is_rejected(write_summary, change):
    with pytest.raises(SystemExit, match=f"another {min(change)}"):
        TOOL["record_scores"]([write_summary("first", **change)])
