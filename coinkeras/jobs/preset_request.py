"""The base of every request that selects a preset and overrides some of its fields."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any, ClassVar

from coinkeras import zoo
from coinkeras.common.config.detector import DetectorConfig
from coinkeras.common.config.tracker import TrackerConfig
from coinkeras.detection.presets import list_required_checkpoints, resolve_detector_config
from coinkeras.tracking.presets import resolve_tracker_config

CONFIG_CLASSES = {"tracking": TrackerConfig, "detection": DetectorConfig}


@dataclass(frozen=True, kw_only=True)
class PresetRequest:
    """A preset with overrides. On the command line, each override is a top-level option.

    Attributes:
        preset: fast, accurate, thesis, a run directory or a .keras file.
        overrides: Fields of the task's config class that replace the preset's values.
        tasks: The keys of `CONFIG_CLASSES` whose fields a subclass accepts.
    """

    tasks: ClassVar[tuple[str, ...]] = ()
    preset: str = "fast"
    overrides: Mapping[str, Any] = field(default_factory=dict)

    def serialize(self, config: TrackerConfig | DetectorConfig) -> dict[str, Any]:
        """Serialize this request with its resolved options.

        Args:
            config: The resolved config.

        Returns:
            The flat `config` of summary.json, with the "checksums" of the checkpoints by name.
        """
        options = {name: value for name, value in asdict(self).items() if name != "overrides"}
        names = [config.checkpoint]
        if isinstance(config, DetectorConfig):
            names = list_required_checkpoints(config)
        checksums = {name: zoo.read_checksum(name) for name in names}
        return options | asdict(config) | {"checksums": checksums}


def resolve_preset(task: str, preset: str) -> TrackerConfig | DetectorConfig:
    """Return the config of a preset.

    Args:
        task: "tracking" or "detection".
        preset: A preset, a zoo name or a run directory.

    Returns:
        The config, without overrides.
    """
    return (resolve_tracker_config if task == "tracking" else resolve_detector_config)(preset)


def list_preset_fields(task: str) -> list[str]:
    """List the options that a task's presets set.

    Args:
        task: "tracking" or "detection".

    Returns:
        The option names.
    """
    return [config_field.name for config_field in fields(CONFIG_CLASSES[task])]
