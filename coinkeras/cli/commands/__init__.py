"""One module for each command.

A module has a dataclass `Request` that declares the options and a function `run_command(request)`.
It may also have `prepare_config(values)`, which edits the resolved config before it is validated.
"""

import importlib
from types import ModuleType


def import_command(config_name: str) -> ModuleType:
    """Import the module of a command.

    Args:
        config_name: The command's config name, such as "export_tracker".

    Returns:
        The module, with its `Request` and `run_command`.
    """
    return importlib.import_module(f"{__name__}.{config_name}")
