"""A training run's directory, which belongs to one config. This does not import TensorFlow."""

import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from coinkeras.common.storage.atomic_write import check_writable, lock_directory, write_atomically
from coinkeras.errors import InputError
from coinkeras.zoo.records import get_run_files

FORMAT = 1
_CONFIG_FILE = "config.json"
# Every version's config.json has these keys; a file without them belongs to another program.
_IDENTIFYING_KEYS = {"format", "steps", "recipe"}


class RunDirectory:
    """The files of a run. Construction writes nothing, and checks that the run can start or resume.

    Args:
        path: The directory.
        config: The resolved options. Those that a stored config also has must equal its values.
        mutable_options: The options and option groups that may change when the run resumes.

    Attributes:
        record: The JSON record of the best checkpoint.
        weights: The best checkpoint's weights.
        state: The last weights, with the optimizer's state and the step.
        logs: The TensorBoard directory.
    """

    def __init__(
        self, path: Path, config: Mapping[str, Any], mutable_options: Collection[str] = ()
    ) -> None:
        self.path = path
        self.record, self.weights = get_run_files(path)
        self.state, self.logs = path / "resume.safetensors", path / "tensorboard"
        self._config_path, self._mutable_options = path / _CONFIG_FILE, mutable_options
        self._config = _convert_to_json({"format": FORMAT, **config})
        self.validate_config()

    @contextmanager
    def acquire_lock(self) -> Iterator[None]:
        """Lock the directory against other processes, and write config.json."""
        with lock_directory(self.path):
            self.validate_config()
            text = json.dumps(self._config, indent=2, ensure_ascii=False)
            write_atomically(self._config_path, f"{text}\n".encode(), durable=True)
            yield

    def validate_config(self, defaults: Mapping[str, Any] | None = None) -> None:
        """Raise `InputError` if the directory has a checkpoint that was trained with other options.

        Args:
            defaults: Default values, nested as the config is. They stand for an option that only
                one of the two configs has. With None, such options are not compared.
        """
        check_writable(self.path)
        stored_config = self._read_stored_config()
        if stored_config is None:
            for path in (self._config_path, self.record, self.weights, self.state):
                if path.exists():
                    raise InputError(f"{path} belongs to no resumable run. Choose another output.")
        elif self.state.exists() or self.weights.exists():
            stored, current = _flatten_config(stored_config), _flatten_config(self._config)
            names = stored.keys() & current.keys()
            if defaults is not None:
                names = stored.keys() | current.keys()
                flat_defaults = _flatten_config(_convert_to_json(defaults))
                stored, current = flat_defaults | stored, flat_defaults | current
            for name in sorted(names):
                is_mutable = {name, name.partition(".")[0]} & set(self._mutable_options)
                if not is_mutable and stored.get(name) != current.get(name):
                    raise self.create_mismatch_error(name, stored.get(name), current.get(name))

    def create_mismatch_error(self, name: str, stored_value: Any, value: Any) -> InputError:
        """Create the error for an option that differs from the run's.

        Args:
            name: The option's dotted name.
            stored_value: Its value in the run.
            value: Its requested value.

        Returns:
            The error, which the caller raises.
        """
        return InputError(
            f"{self.path} has a run with {name}={stored_value}, not {value}. Repeat its options "
            f"to resume it, or choose another output; init={self.path} starts from its weights."
        )

    def _read_stored_config(self) -> dict[str, Any] | None:
        try:
            config = json.loads(self._config_path.read_bytes())
        except FileNotFoundError, ValueError, RecursionError:
            return None
        required_keys = _IDENTIFYING_KEYS & self._config.keys()
        return config if isinstance(config, dict) and required_keys <= config.keys() else None


def is_run_directory(path: Path) -> bool:
    """Return whether a training run has started in a directory.

    Args:
        path: Any directory.

    Returns:
        Whether it has a config and a record.
    """
    return (path / _CONFIG_FILE).is_file() and get_run_files(path).record.is_file()


def _convert_to_json(value: Any) -> Any:
    return json.loads(json.dumps(value, default=str))


def _flatten_config(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in config.items():
        name = prefix + key
        flat |= _flatten_config(value, f"{name}.") if isinstance(value, dict) else {name: value}
    return flat
