"""The tracker's presets, from `conf/tracker/`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from coinkeras import zoo
from coinkeras.common.config.tracker import PRESET_VALUES, TrackerConfig
from coinkeras.errors import InputError

PRESETS = {name: TrackerConfig(**values) for name, values in PRESET_VALUES.items()}
_PRESET_BY_ROLE = {
    "segmenter_fast": "fast",
    "segmenter_accurate": "accurate",
    "segmenter_thesis": "thesis",
}


def resolve_tracker_config(preset: str | Path, **overrides: Any) -> TrackerConfig:
    """Return the config of a preset, with some fields replaced.

    Args:
        preset: A key of `PRESETS`; or a zoo name or run directory, which selects the preset of
            the checkpoint's role, with the checkpoint and its fitted thresholds.
        **overrides: Fields of `TrackerConfig`.

    Returns:
        The validated config.
    """
    name = str(preset)
    if name in PRESETS:
        return replace(PRESETS[name], **overrides)
    record = read_tracker_record(name)
    values = {"checkpoint": name, **record.thresholds, **overrides}
    return replace(PRESETS[_PRESET_BY_ROLE[record.role]], **values)


def read_tracker_record(checkpoint: str) -> zoo.Record:
    """Read a checkpoint's record, and raise `InputError` unless it is a segmenter.

    Args:
        checkpoint: A zoo name or a run directory.

    Returns:
        The record.
    """
    record = zoo.read_record(checkpoint)
    if record.task != "tracking":
        raise InputError(f"{checkpoint} is not a tracker. `coinkeras zoo` lists them.")
    return record


def is_fine_tuned(checkpoint: str) -> bool:
    """Return whether the weights of `checkpoint`, a zoo name or a run, adapt to each object."""
    return read_tracker_record(checkpoint).architecture == "thesis_segmenter"


def require_shared_weights(checkpoint: str) -> None:
    """Raise `InputError` if `checkpoint` cannot be exported for any object."""
    if is_fine_tuned(checkpoint):
        raise InputError(
            f"{checkpoint} is fine-tuned on each object, so it cannot be exported for any object. "
            "Export it with a video and prompts, or choose another preset."
        )
