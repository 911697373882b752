"""Read the config groups in `conf/` without Hydra."""

from importlib import resources
from typing import Any

import yaml

CONFIG_PACKAGE = "coinkeras.conf"


def list_group_choices(group: str) -> list[str]:
    """List the files of a config group.

    Args:
        group: A directory in `conf/`.

    Returns:
        The file names without their suffix, sorted.
    """
    names = [path.name for path in (resources.files(CONFIG_PACKAGE) / group).iterdir()]
    return sorted(name.removesuffix(".yaml") for name in names if name.endswith(".yaml"))


def read_config_file(name: str) -> dict[str, Any]:
    """Parse one file, without composing its defaults list or resolving interpolations.

    Args:
        name: The path in `conf/` without its suffix, such as "tracker/fast".

    Returns:
        The file's keys and values.
    """
    return yaml.safe_load((resources.files(CONFIG_PACKAGE) / f"{name}.yaml").read_text("utf-8"))


def read_group(group: str) -> dict[str, dict[str, Any]]:
    """Parse every file of a config group.

    Args:
        group: A directory in `conf/`.

    Returns:
        The keys and values of each file, by choice name.
    """
    return {name: read_config_file(f"{group}/{name}") for name in list_group_choices(group)}


def read_presets(group: str) -> dict[str, dict[str, Any]]:
    """Read the presets of a group as keyword arguments of their config dataclass.

    Args:
        group: "tracker" or "detector".

    Returns:
        The field values by preset name, with lists converted to tuples.
    """
    return {
        name: {
            key: tuple(value) if isinstance(value, list) else value
            for key, value in values.items()
            if key != "preset"
        }
        for name, values in read_group(group).items()
    }
