import pytest

from coinkeras.jobs import device


@pytest.mark.parametrize(
    ("gpu_names", "uses_all_gpus", "has_driver", "expected"),
    [
        ([], False, False, "CPU"),
        ([], False, True, "CPU"),
        (["A", "B"], False, True, "A"),
        (["A", "B"], True, True, "A, B"),
    ],
)
def test_device_report_is_one_line(
    monkeypatch, tmp_path, capsys, gpu_names, uses_all_gpus, has_driver, expected
):
    monkeypatch.setattr(device, "list_gpu_names", lambda: gpu_names)
    monkeypatch.setattr(device, "NVIDIA_CONTROL_DEVICE", tmp_path / ("" if has_driver else "none"))
    assert device.report_device(uses_all_gpus) == expected
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith(f"Device: {expected}")
    assert ("coinkeras[gpu]" in line) == (has_driver and not gpu_names)
