"""A command's `--help`, from its docstring, its config groups and its request dataclass."""

from dataclasses import MISSING
from types import ModuleType

from coinkeras.cli.schema import Option, list_options
from coinkeras.common.config.groups import list_group_choices, read_config_file

FLAGS_HELP = """\
-m                 sweep over values separated by commas; job N writes to output/N
--cfg job          print the values that would run, and exit
--config-dir DIR   also search DIR for config files
--hydra-help       list Hydra's other flags"""


def list_config_groups(config_name: str) -> list[str]:
    """List a command's config groups.

    Args:
        config_name: The command's config name.

    Returns:
        The groups in the defaults list of `conf/<config_name>.yaml`.
    """
    defaults = read_config_file(config_name)["defaults"]
    return [group for entry in defaults if isinstance(entry, dict) for group in entry]


def format_help(config_name: str, command: ModuleType) -> str:
    """Format a command's help.

    Args:
        config_name: The command's primary config.
        command: The command's module.

    Returns:
        The module's docstring, then its groups, options and flags.
    """
    groups = [f"{g}={'|'.join(list_group_choices(g))}" for g in list_config_groups(config_name)]
    options = list_options(command.Request)
    sections = {
        "Config groups:": groups,
        "Options, with their defaults (??? is required):": [
            f"{name + '=' + _format_default(option):<28} {option.description}"
            for name, option in options.items()
            if not option.is_preset_field
        ],
        "Options whose defaults the preset sets:": [
            f"{name:<28} {option.description}"
            for name, option in options.items()
            if option.is_preset_field
        ],
        "Flags:": FLAGS_HELP.splitlines(),
    }
    blocks = ["\n  ".join([title, *rows]) for title, rows in sections.items() if rows]
    return "\n\n".join([str(command.__doc__).strip(), *blocks])


def _format_default(option: Option) -> str:
    match option.default:
        case None | ():
            return "null"
        case bool():
            return str(option.default).lower()
        case tuple():
            return f"[{','.join(option.default)}]"
    return "???" if option.default is MISSING else str(option.default)
