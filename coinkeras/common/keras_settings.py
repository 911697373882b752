"""The Keras settings that the models need, whatever keras.json or the caller has set.

Keras reads them when a layer is created, and again when an op is traced or run eagerly.
"""

import inspect
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from coinkeras.common.import_hook import call_after_import
from coinkeras.errors import InputError

# These are shared by all threads. The dtype policy is per thread.
_SHARED_SETTINGS = {"floatx": "float32", "epsilon": 1e-7, "image_data_format": "channels_last"}

_lock = threading.Lock()
_previous_settings: list[dict[str, Any]] = []  # One entry per active scope, in any thread.


def override_process_settings() -> None:
    """Apply the settings permanently, for a process that runs a command. Keras is not imported."""
    os.environ["KERAS_BACKEND"] = "tensorflow"
    call_after_import("keras.src.backend.config", lambda x: _swap_settings(x, _SHARED_SETTINGS))


@contextmanager
def use_required_settings() -> Iterator[None]:
    """Apply the settings and a float32 policy in a `with` block or a decorated function.

    The caller's are restored afterwards. A backend other than TensorFlow is an `InputError`.
    """
    from keras import config

    if config.backend() != "tensorflow":
        raise InputError(
            f"Keras uses the {config.backend()} backend, and coinkeras needs tensorflow. "
            "Set KERAS_BACKEND=tensorflow before Keras is imported."
        )
    policy = config.dtype_policy()
    with _lock:
        _previous_settings.append(_swap_settings(config, _SHARED_SETTINGS))
    config.set_dtype_policy("float32")
    try:
        yield
    finally:
        config.set_dtype_policy(policy)
        with _lock:  # Only the last scope to exit gets the caller's settings, in any exit order.
            _swap_settings(config, _previous_settings.pop())


def isolate_from_keras_settings[T: type](cls: T) -> T:
    """Decorate a class so that its constructor and public methods use the required settings.

    Args:
        cls: The class.

    Returns:
        `cls`.
    """
    for name, member in list(vars(cls).items()):
        if name.startswith("_") and name != "__init__":
            continue
        if isinstance(member, classmethod):
            setattr(cls, name, classmethod(use_required_settings()(member.__func__)))
        elif inspect.isfunction(member):
            setattr(cls, name, use_required_settings()(member))
    return cls


def _swap_settings(config: Any, settings: dict[str, Any]) -> dict[str, Any]:
    """Set each of `settings` in Keras's config module, and return the previous values."""
    previous_values = {name: getattr(config, name)() for name in settings}
    for name, value in settings.items():
        getattr(config, f"set_{name}")(value)
    return previous_values
