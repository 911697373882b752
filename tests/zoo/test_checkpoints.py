import json
import runpy
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from coinkeras import zoo
from coinkeras.common.storage.tensor_file import read_tensors, write_tensors
from coinkeras.errors import InputError
from coinkeras.zoo import records


def test_shipped_checkpoints_are_small_described_and_in_the_current_format():
    sizes = []
    for name in zoo.list_checkpoints():
        files, record = records.locate_checkpoint(name), zoo.read_record(name)
        sizes.append(files.weights.stat().st_size)
        assert all([record.checksum, record.data, record.licence])
        assert record.command.startswith("coinkeras train experiment=")
        assert json.loads(files.record.read_text())["role"] == record.role
        assert not any(key.rpartition("/")[2].isdigit() for key in zoo.read_weights(name))
    assert max(sizes) <= 30e6
    assert sum(sizes) <= 92e6


def test_listing_the_zoo_does_not_import_tensorflow():
    script = "import sys, coinkeras.cli.main as m; m.main(['zoo']); exit('keras' in sys.modules)"
    lines = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    assert [line.split()[0] for line in lines] == ["name", *zoo.list_checkpoints()]


@pytest.fixture
def run_files(tmp_path):
    """A shipped checkpoint, copied to `tmp_path` under the file names of a run."""
    files = records.get_run_files(tmp_path)
    for source, destination in zip(records.locate_checkpoint("tdid_verifier"), files, strict=True):
        shutil.copy(source, destination)
    update_json(files.record, checksum=None)
    return files


def update_json(path, **fields):
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


def flip_bit(path):
    content = bytearray(path.read_bytes())
    content[-99] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("corrupt_files", "message"),
    [
        (lambda files: files.weights.write_bytes(files.weights.read_bytes()[:-9]), "is damaged"),
        (lambda files: flip_bit(files.weights), "is damaged"),
        (lambda files: update_json(files.record, checksum="0" * 64), "is damaged"),
        (lambda files: write_tensors(files.weights, {}, {"format": 99}), "has format 99"),
        (lambda files: files.weights.unlink(), "has no checkpoint yet"),
        (lambda files: files.record.write_text("[1"), r"record\.json is damaged"),
        (lambda files: update_json(files.record, format=99), "has format 99"),
        (lambda files: update_json(files.record, architecture="json:dumps"), "no architecture"),
        (lambda files: update_json(files.record, role="proposer"), "role=proposer is not valid"),
        (lambda files: update_json(files.record, arguments={"size": 3}), "argument 'size'"),
    ],
)
def test_a_damaged_checkpoint_is_rejected(run_files, corrupt_files, message):
    corrupt_files(run_files)
    with pytest.raises(InputError, match=message):
        zoo.load(run_files.record.parent)


def test_the_role_defaults_from_the_architecture_and_not_from_its_arguments():
    record = replace(zoo.read_record("tdid_second_verifier"), role="")
    assert record.role == "verifier"


@pytest.mark.parametrize(
    ("architecture", "arguments", "expected_role"),
    [
        ("fast_segmenter", {"size": 224}, "segmenter_fast"),
        ("fast_segmenter", {"size": 288}, "segmenter_accurate"),
        ("fast_segmenter", {"size": 320}, "segmenter_fast"),
        ("thesis_segmenter", {}, "segmenter_thesis"),
        ("fast_tdid", {}, "proposer"),
        ("tdid_verifier", {"grid": 6}, "verifier"),
        ("tdid_verifier", {"grid": 7}, "second_verifier"),
        ("thesis_tdid", {}, "detector_thesis"),
    ],
)
def test_a_format_1_record_gets_its_role(run_files, architecture, arguments, expected_role):
    fields = json.loads(run_files.record.read_text())
    del fields["role"], fields["thresholds"]
    fields |= {"format": 1, "architecture": architecture, "arguments": arguments}
    run_files.record.write_text(json.dumps(fields))
    record = zoo.read_record(run_files.record.parent)
    assert (record.format, record.role, record.thresholds) == (2, expected_role, {})


def test_packing_a_format_1_run_ships_named_float16_weights(run_files, tmp_path, monkeypatch):
    expected_tensors, _ = read_tensors(run_files.weights)
    positional_tensors = {
        key.replace("/kernel", "/0").replace("/bias", "/1"): tensor.astype(np.float32)
        for key, tensor in expected_tensors.items()
    }
    write_tensors(run_files.weights, positional_tensors, {})
    update_json(run_files.record, thresholds={"threshold": 0.25})
    monkeypatch.setattr(records, "SHIPPED_DIRECTORY", tmp_path / "zoo")
    pack_run = runpy.run_path(str(Path(__file__).parents[2] / "tools/pack_run.py"))["pack_run"]

    pack_run(tmp_path, "custom", data="my images", licence="CC0", command="coinkeras train")

    assert zoo.list_checkpoints() == ["custom"]
    record, tensors = zoo.read_record("custom"), zoo.read_weights("custom")
    assert (record.licence, record.thresholds) == ("CC0", {"threshold": 0.25})
    assert {tensor.dtype.name for tensor in tensors.values()} == {"float16"}
    np.testing.assert_equal(tensors, expected_tensors)
