"""Report the device that a job runs on."""

import sys
from pathlib import Path

NVIDIA_CONTROL_DEVICE = Path("/dev/nvidiactl")


def list_gpu_names() -> list[str]:
    """Import TensorFlow, and return the model name of each GPU that it can use."""
    import tensorflow as tf

    return [
        tf.config.experimental.get_device_details(gpu).get("device_name", "GPU")
        for gpu in tf.config.get_visible_devices("GPU")
    ]


def report_device(uses_all_gpus: bool = False) -> str:
    """Print one line on stderr. Call it after input validation, so that an error stays one line.

    Args:
        uses_all_gpus: Whether the job uses every GPU instead of the first.

    Returns:
        "CPU", or the GPU names separated by commas.
    """
    gpu_names = list_gpu_names()
    device = ", ".join(gpu_names if uses_all_gpus else gpu_names[:1]) or "CPU"
    hint = ""
    if not gpu_names and NVIDIA_CONTROL_DEVICE.exists():
        hint = " (TensorFlow cannot use this machine's NVIDIA GPU; coinkeras[gpu] installs CUDA)"
    print(f"Device: {device}{hint}", file=sys.stderr)
    return device
