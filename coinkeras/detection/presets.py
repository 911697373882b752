"""The detector's presets, from `conf/detector/`."""

from collections.abc import Collection
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from coinkeras import zoo
from coinkeras.common.config.detector import PRESET_VALUES, DetectorConfig
from coinkeras.errors import InputError

PRESETS = {name: DetectorConfig(**values) for name, values in PRESET_VALUES.items()}
# The preset that a checkpoint selects, and the field that it replaces there.
_PRESET_AND_FIELD_BY_ROLE = {
    "proposer": ("fast", "checkpoint"),
    "verifier": ("fast", "verifier"),
    "second_verifier": ("accurate", "second_verifier"),
    "detector_thesis": ("thesis", "checkpoint"),
}
CHECKPOINT_FIELDS = ("checkpoint", "verifier", "second_verifier")
# These networks work only with each other.
_PROPOSAL_ARCHITECTURES = ("fast_tdid", "tdid_verifier")
_RELEASED_PRESETS = {"fast": "fast_v1", "accurate": "accurate_v1"}


def resolve_detector_config(preset: str | Path, **overrides: Any) -> DetectorConfig:
    """Return the config of a preset, with some fields replaced.

    Args:
        preset: A key of `PRESETS`; or a zoo name or run directory, which selects the preset of
            the checkpoint's role, with the checkpoint.
        **overrides: Fields of `DetectorConfig`. The default threshold is that which was fitted
            to the last of the checkpoints that `preset` and these name.

    Returns:
        The validated config.
    """
    name = str(preset)
    if name not in PRESETS:
        record = zoo.read_record(name)
        if record.task != "detection":
            raise InputError(f"{name} is a model for {record.task}. Choose one for detection.")
        base_preset, field_name = _PRESET_AND_FIELD_BY_ROLE[record.role]
        name, overrides = base_preset, {field_name: name} | overrides
    records = {
        overrides[key]: zoo.read_record(overrides[key])
        for key in CHECKPOINT_FIELDS
        if overrides.get(key)
    }
    config, thresholds = replace(PRESETS[name], **overrides), dict[str, Any]()
    for checkpoint in list_required_checkpoints(config):
        thresholds |= records[checkpoint].thresholds if checkpoint in records else {}
    return replace(config, **thresholds | overrides)


def find_released_config(config: DetectorConfig, keys: Collection[str]) -> DetectorConfig:
    """Find the config for saved targets of format 2, which hold encodings and no views.

    Args:
        config: The detector's config. Its options are kept where they differ from its preset's.
        keys: The names of a saved target's encodings, which identify the preset that wrote it.

    Returns:
        That preset as it was first released.
    """
    name = "thesis" if "pooled" in keys else "accurate" if "patches1" in keys else "fast"
    defaults = asdict(PRESETS[name])
    overrides = {key: value for key, value in asdict(config).items() if value != defaults[key]}
    return resolve_detector_config(_RELEASED_PRESETS.get(name, "tdid_vgg16"), **overrides)


def list_required_checkpoints(config: DetectorConfig) -> list[str]:
    """List the checkpoints that a detector loads, and check their architectures.

    Args:
        config: The detector's config.

    Returns:
        The thesis network alone, or the proposal network followed by its verifiers.
    """
    architecture = zoo.read_record(config.checkpoint).architecture
    if architecture == "thesis_tdid":
        return [config.checkpoint]
    is_proposal_network = architecture in _PROPOSAL_ARCHITECTURES
    proposer, verifier = (
        _PROPOSAL_ARCHITECTURES if is_proposal_network else ("correlation_tdid", "aligned_verifier")
    )
    stages = [(config.checkpoint, proposer), (config.verifier, verifier)]
    if config.second_verifier:
        stages.append((config.second_verifier, verifier))
    for name, expected in stages:
        if (actual := zoo.read_record(name).architecture) != expected:
            raise InputError(f"{name} is a {actual}; expected a {expected}. See `coinkeras zoo`.")
    return [name for name, _ in stages]
