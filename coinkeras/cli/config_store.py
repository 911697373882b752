"""Register a command's structured config and its resolvers with Hydra."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hydra.core.config_store import ConfigStore
from omegaconf import MISSING, DictConfig, OmegaConf

from coinkeras.cli.options import expand_home
from coinkeras.cli.schema import Option, get_base_type, list_options
from coinkeras.common.config.detector import DetectorConfig
from coinkeras.common.config.tracker import TrackerConfig
from coinkeras.detection.presets import CHECKPOINT_FIELDS, resolve_detector_config
from coinkeras.errors import InputError
from coinkeras.jobs.evaluate_request import get_dataset_task
from coinkeras.jobs.preset_request import PresetRequest
from coinkeras.tracking.presets import resolve_tracker_config

_NODE_TYPES = {bool: bool, int: int, float: float, str: str, Path: str}


def register_schema(config_name: str, request_class: type) -> None:
    """Store the structured config `<config_name>_schema`, which `conf/<config_name>.yaml` includes.

    Args:
        config_name: The command's primary config.
        request_class: The dataclass that declares the command's options.
    """
    tasks = request_class.tasks if issubclass(request_class, PresetRequest) else ()
    task_argument = f",{tasks[0]}" if len(tasks) == 1 else ""
    options = {
        name: dataclasses.replace(option, default=f"${{preset_value:{name}{task_argument}}}")
        if option.is_preset_field
        else option
        for name, option in list_options(request_class).items()
    }
    schema = _create_schema(request_class.__name__, options)
    ConfigStore.instance().store(f"{config_name}_schema", schema, replace=True)
    OmegaConf.register_resolver("command_name", lambda: config_name, replace=True)
    OmegaConf.register_resolver("preset_value", resolve_preset_value, replace=True)
    OmegaConf.register_resolver("sweep_directory", resolve_sweep_directory, replace=True)


def resolve_preset_value(name: str, task: str | None = None, *, _root_: DictConfig) -> Any:
    """Resolve `${preset_value:NAME,TASK}`, the default of an option that presets set.

    Args:
        name: A field of `TrackerConfig` or `DetectorConfig`.
        task: "tracking" or "detection"; by default the task of the config's `dataset`.
        _root_: The composed config, whose `preset` may also be a run directory.

    Returns:
        The preset's value, or None if the task has no such option.
    """
    task = task or get_dataset_task(_root_.get("dataset"))
    preset = expand_home(_root_.get("preset") or PresetRequest.preset)
    config: TrackerConfig | DetectorConfig
    if task == "tracking":
        config = resolve_tracker_config(preset)
    else:  # A checkpoint that the user names brings its fitted threshold.
        checkpoints = {
            key: expand_home(_root_[key])
            for key in CHECKPOINT_FIELDS
            if not OmegaConf.is_interpolation(_root_, key) and _root_.get(key)
        }
        config = resolve_detector_config(preset, **checkpoints)
    value = getattr(config, name, None)
    return list(value) if isinstance(value, tuple) else value


def resolve_sweep_directory(output: Any) -> str:
    """Resolve `${sweep_directory:OUTPUT}`.

    Args:
        output: The value of the option `output`.

    Returns:
        The parent directory of a sweep's jobs.
    """
    if output is None:
        raise InputError("A sweep needs output=DIR.")
    return expand_home(str(output))


def _create_schema(class_name: str, options: Mapping[str, Option]) -> type:
    """Create a dataclass whose types are wider than the request's.

    Every option accepts null, which selects its default, and a sequence also accepts one item.
    """
    fields = []
    for name in dict.fromkeys(dotted_name.partition(".")[0] for dotted_name in options):
        if name in options:
            node_type = _NODE_TYPES.get(get_base_type(options[name].annotation))
            annotation = node_type | None if node_type else Any
            factory = _create_default_factory(options[name].default)
        else:
            children = {
                dotted_name.removeprefix(f"{name}."): option
                for dotted_name, option in options.items()
                if dotted_name.startswith(f"{name}.")
            }
            factory = annotation = _create_schema(name.title(), children)
        fields.append((name, annotation, dataclasses.field(default_factory=factory)))
    return dataclasses.make_dataclass(class_name, fields)


def _create_default_factory(default: Any) -> Any:
    if default is dataclasses.MISSING:
        default = MISSING
    elif isinstance(default, tuple):
        default = list(default) or None  # With [], completion would offer `mask.`, not `mask=`.
    elif isinstance(default, Path):
        default = str(default)
    return lambda: default
