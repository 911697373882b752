"""Track or detect an object from one example.

Importing the package does not load TensorFlow; the first use of `Tracker` or `Detector` does.
"""

import importlib
import os
from typing import TYPE_CHECKING, Any

from coinkeras.common.keras_registration import install_import_hook

if TYPE_CHECKING:
    from coinkeras import zoo
    from coinkeras.data.annotation import Annotation
    from coinkeras.detection.detector import Detector
    from coinkeras.errors import InputError
    from coinkeras.jobs.train_keras import build_dataset
    from coinkeras.tracking.session import TrackingSession
    from coinkeras.tracking.tracker import Tracker
    from coinkeras.training.validation_callback import ValidationCallback

__all__ = [
    "Annotation",
    "Detector",
    "InputError",
    "Tracker",
    "TrackingSession",
    "ValidationCallback",
    "build_dataset",
    "zoo",
]

# With oneDNN, batch-1 convolutions ran several hundred times slower on an AMD EPYC.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
# By default TensorFlow reserves all GPU memory when it initializes a device.
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
# The environment variable has priority over keras.json.
os.environ.setdefault("KERAS_BACKEND", "tensorflow")
install_import_hook()

_LAZY_IMPORTS = {
    "Annotation": "coinkeras.data.annotation",
    "Detector": "coinkeras.detection.detector",
    "InputError": "coinkeras.errors",
    "Tracker": "coinkeras.tracking.tracker",
    "TrackingSession": "coinkeras.tracking.session",
    "ValidationCallback": "coinkeras.training.validation_callback",
    "build_dataset": "coinkeras.jobs.train_keras",
}


def __getattr__(name: str) -> Any:
    if name == "zoo":
        return importlib.import_module("coinkeras.zoo")
    if name in _LAZY_IMPORTS:
        return getattr(importlib.import_module(_LAZY_IMPORTS[name]), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
