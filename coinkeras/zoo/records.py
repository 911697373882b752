"""A checkpoint's metadata and file paths. This module does not import TensorFlow."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from coinkeras.common.storage.atomic_write import write_atomically
from coinkeras.errors import InputError, format_suggestion
from coinkeras.zoo import keras_file
from coinkeras.zoo.architectures import get_architecture
from coinkeras.zoo.migrations import migrate_record

FORMAT = 2
SHIPPED_DIRECTORY = Path(__file__).with_name("checkpoints")
PRESET_NAMES = ("fast", "accurate", "thesis")
PREPROCESSING = "RGB in 0..255; the model subtracts ImageNet's mean and divides by its deviation"


@dataclass(frozen=True, kw_only=True)
class Record:
    """A checkpoint's model card. The field names are the keys of `record.json`.

    Attributes:
        format: The version of the record's format.
        architecture: A key of `ARCHITECTURES`.
        arguments: The keyword arguments of the architecture's builder.
        role: The stage and preset that the checkpoint serves: one of the architecture's `roles`,
            by default the first.
        thresholds: Decision thresholds in 0..1 that were fitted to these weights, by option name.
        backbone: The backbone's name.
        source_weights: The repository of the backbone's pretrained weights.
        preprocessing: The input range and normalization.
        trained: The layers that the checkpoint stores. The others keep their pretrained weights.
        data: The training data.
        data_checksum: The SHA-256 of the data's files, or None if it was not recorded.
        data_summaries: The layout, split, image count and skipped labels of each dataset.
        licence: The terms that follow from the training data.
        command: The command that trains the checkpoint again.
        validation: The held-out metrics of the parent and of the result, as `ModelSelection`
            describes them. Empty if they were not recorded.
        scores: Benchmark metrics by name, from `coinkeras evaluate`.
        scored_checksums: By name, the checksum of every checkpoint that took part in `scores`.
        checksum: The tensors' SHA-256, or None for a training run, whose weights change.
    """

    format: int = FORMAT
    architecture: str
    arguments: dict[str, Any]
    role: str = ""
    thresholds: dict[str, float] = field(default_factory=dict)
    backbone: str
    source_weights: str
    preprocessing: str = PREPROCESSING
    trained: str
    data: str
    data_checksum: str | None = None
    data_summaries: list[dict[str, Any]] = field(default_factory=list)
    licence: str
    command: str
    validation: dict[str, Any] = field(default_factory=dict)
    scores: dict[str, float] = field(default_factory=dict)
    scored_checksums: dict[str, str] = field(default_factory=dict)
    checksum: str | None = None

    def __post_init__(self) -> None:
        roles = get_architecture(self.architecture).roles
        if not self.role:
            object.__setattr__(self, "role", roles[0])
        if self.role not in roles:
            raise InputError(
                f"role={self.role} is not valid for the architecture {self.architecture}. "
                f"Use {' or '.join(roles)}."
            )

    @property
    def task(self) -> str:
        """Either "tracking" or "detection"."""
        return get_architecture(self.architecture).task

    def save(self, path: Path) -> None:
        """Write the record as JSON.

        Args:
            path: The file to replace atomically.
        """
        text = json.dumps(asdict(self), indent=2, ensure_ascii=False)
        write_atomically(path, f"{text}\n".encode(), durable=True)


class CheckpointFiles(NamedTuple):
    """The paths of a checkpoint's JSON record and safetensors weights. A `.keras` file is both."""

    record: Path
    weights: Path


def get_shipped_files(name: str) -> CheckpointFiles:
    """Return the paths of a checkpoint inside the package.

    Args:
        name: The checkpoint's name in the zoo.

    Returns:
        The paths, which need not exist.
    """
    return CheckpointFiles(
        SHIPPED_DIRECTORY / f"{name}.json", SHIPPED_DIRECTORY / f"{name}.safetensors"
    )


def get_run_files(run_directory: Path) -> CheckpointFiles:
    """Return the paths of a training run's best checkpoint.

    Args:
        run_directory: The run's output directory.

    Returns:
        The paths, which need not exist.
    """
    return CheckpointFiles(run_directory / "record.json", run_directory / "weights.safetensors")


def list_checkpoints() -> list[str]:
    """List the checkpoints that ship with the package.

    Returns:
        Their names, sorted.
    """
    return sorted(path.stem for path in SHIPPED_DIRECTORY.glob("*.json"))


def locate_checkpoint(name: str | Path) -> CheckpointFiles:
    """Find a checkpoint's files, or raise `InputError`.

    Args:
        name: A shipped checkpoint's name or, if there is none of that name, a run directory or a
            `.keras` file.

    Returns:
        The paths of the existing files.
    """
    shipped_names = list_checkpoints()
    if str(name) in shipped_names:
        return get_shipped_files(str(name))
    if (path := Path(name).expanduser()).suffix == keras_file.SUFFIX and not path.is_dir():
        if not path.is_file():
            raise InputError(f"{name} does not exist. Give a file that `model.save` wrote.")
        return CheckpointFiles(path, path)
    if not (files := get_run_files(path)).record.is_file():
        if name in PRESET_NAMES:
            raise InputError(f"{name} is a preset. The checkpoints are {', '.join(shipped_names)}.")
        raise InputError(
            f"{name} is not a preset, a zoo checkpoint or the directory of a training run. "
            + format_suggestion(str(name), [*PRESET_NAMES, *shipped_names])
        )
    if not files.weights.is_file():
        raise InputError(f"{name} has no checkpoint yet. Run its training command again.")
    return files


def read_record(name: str | Path) -> Record:
    """Read a checkpoint's record.

    Args:
        name: A shipped checkpoint's name, a run directory or a `.keras` file.

    Returns:
        The record, migrated to the current format.
    """
    return read_record_file(locate_checkpoint(name).record)


def read_record_file(path: Path) -> Record:
    """Read a record, whether or not its weights have been written.

    Args:
        path: A JSON file or a `.keras` file.

    Returns:
        The record, migrated to the current format.
    """
    is_keras_file = path.suffix == keras_file.SUFFIX
    text = keras_file.read_record_text(path) if is_keras_file else path.read_bytes()
    return parse_record(text, str(path))


def parse_record(text: str | bytes, source: str) -> Record:
    """Parse a record. A damaged one, or one of an unknown format, raises `InputError`.

    Args:
        text: The record as JSON.
        source: Its origin, for the error message.

    Returns:
        The record, migrated to the current format.
    """
    try:
        fields = json.loads(text)
        if fields["format"] == 1:
            fields = migrate_record(fields)
        if fields["format"] == FORMAT:
            return Record(**fields)
    except InputError as error:
        raise InputError(f"{source} is not a valid record. {error}") from error
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{source} is damaged. Restore it from a copy, or train again.") from error
    raise InputError(
        f"{source} has format {fields['format']}, and this coinkeras reads formats 1 to {FORMAT}. "
        "Use the version that wrote it."
    )
