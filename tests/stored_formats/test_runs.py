"""Training runs of the release load and resume."""

import json
import shutil

import numpy as np
import pytest

import coinkeras
from coinkeras.zoo import records
from tests.stored_formats.keras_files import assert_outputs_match


def load_weight_vector(run_directory):
    return np.concatenate([w.ravel() for w in coinkeras.zoo.load(run_directory).get_weights()])


def test_a_finished_run_predicts_the_same(expected):
    assert_outputs_match(coinkeras.zoo.load("runs/finished"), expected["finished_run_outputs"])


@pytest.fixture
def replace_fast_checkpoint(tmp_path, monkeypatch):
    """Give `init=fast` other builder arguments, as a retrained checkpoint would have."""
    directory = shutil.copytree(records.SHIPPED_DIRECTORY, tmp_path / "shipped")
    monkeypatch.setattr(records, "SHIPPED_DIRECTORY", directory)
    for path in directory.glob("segmenter_fast*.json"):
        record = json.loads(path.read_text())
        record["arguments"]["size"] = 160
        path.write_text(json.dumps(record))


@pytest.mark.usefixtures("replace_fast_checkpoint")
def test_an_interrupted_run_resumes_to_the_weights_of_the_finished_run(expected, run_command):
    """The tolerance is 1 % of the remaining update. Zeroed optimizer slots give 77 %."""
    expected_weights = load_weight_vector("runs/finished")
    update_norm = np.linalg.norm(expected_weights - load_weight_vector("runs/interrupted"))
    run_command(*expected["train_arguments"], "output=runs/interrupted")
    error_norm = np.linalg.norm(expected_weights - load_weight_vector("runs/interrupted"))
    assert error_norm < 0.01 * update_norm


def test_repeating_the_command_of_a_finished_run_preserves_its_model(expected, run_command):
    run_command(*expected["train_arguments"], "output=runs/finished")
    assert_outputs_match(coinkeras.zoo.load("runs/finished"), expected["finished_run_outputs"])
