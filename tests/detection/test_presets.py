import shutil
from dataclasses import replace

import pytest

from coinkeras import zoo
from coinkeras.detection.presets import PRESETS, list_required_checkpoints, resolve_detector_config
from coinkeras.zoo.records import get_run_files, locate_checkpoint


@pytest.mark.parametrize(
    ("checkpoint", "preset"),
    [
        ("tdid_fast", "fast"),
        ("tdid_verifier", "fast"),
        ("tdid_second_verifier", "accurate"),
        ("tdid_vgg16", "thesis"),
    ],
)
def test_a_checkpoint_selects_the_preset_that_uses_it(checkpoint, preset):
    assert resolve_detector_config(checkpoint) == PRESETS[preset]
    assert checkpoint in list_required_checkpoints(PRESETS[preset])


def test_a_run_selects_its_preset_by_role_and_uses_its_fitted_threshold(tmp_path):
    files = get_run_files(tmp_path)
    shutil.copy(locate_checkpoint("tdid_verifier").weights, files.weights)
    record = zoo.read_record("tdid_verifier")  # It has the first verifier's grid size.
    replace(record, role="second_verifier", thresholds={"threshold": 0.25}).save(files.record)
    expected = replace(PRESETS["accurate"], second_verifier=str(tmp_path), threshold=0.25)
    assert resolve_detector_config(tmp_path) == expected
    assert resolve_detector_config(tmp_path, threshold=0.9).threshold == 0.9
    assert resolve_detector_config("accurate", second_verifier=str(tmp_path)) == expected
