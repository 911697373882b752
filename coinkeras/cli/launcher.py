"""Run a command as a Hydra application, and convert Hydra's errors to one line."""

import os
import re
import sys
from collections.abc import Collection, Sequence

import hydra
import yaml
from hydra.errors import HydraException, MissingConfigException
from hydra.utils import UNSAFE_DISABLE_EXECUTION_CHECKS
from omegaconf import DictConfig
from omegaconf.errors import ConfigKeyError, OmegaConfBaseException, ValidationError

from coinkeras.cli.arguments import convert_arguments
from coinkeras.cli.commands import import_command
from coinkeras.cli.config_store import register_schema
from coinkeras.cli.help import list_config_groups
from coinkeras.cli.job import CommandAborted, run_job
from coinkeras.cli.options import format_unknown_option
from coinkeras.cli.schema import list_options
from coinkeras.common.config.groups import CONFIG_PACKAGE
from coinkeras.errors import InputError, format_suggestion


def launch_command(config_name: str, arguments: Sequence[str]) -> None:
    """Compose a command's config and run it, once or for each job of a sweep.

    Args:
        config_name: The name of the command's module and of its primary config.
        arguments: The arguments after the command's name.
    """
    request_class = import_command(config_name).Request
    types = dict.fromkeys(list_config_groups(config_name)) | {
        name: option.annotation for name, option in list_options(request_class).items()
    }
    register_schema(config_name, request_class)

    # Configs are trusted like the command line: they name the user's own recipes and plug-ins.
    @hydra.main(
        f"pkg://{CONFIG_PACKAGE}", config_name, execution_whitelist=UNSAFE_DISABLE_EXECUTION_CHECKS
    )
    def run_task(config: DictConfig) -> float | None:
        return run_job(config_name, config)

    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then raises, instead of printing and exiting.
    original_argv, sys.argv = sys.argv, ["coinkeras", *convert_arguments(arguments, types)]
    try:
        try:
            run_task()
        except CommandAborted as aborted:
            raise aborted.args[0] from aborted.args[0].__cause__
    except (HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
        raise InputError(_format_config_error(error, types)) from error
    finally:
        sys.argv = original_argv


def _format_config_error(error: BaseException, option_names: Collection[str]) -> str:
    """Format one line for a config that does not compose or resolve."""
    message = str(error).removeprefix("InputError raised while resolving interpolation: ")
    if isinstance(error, MissingConfigException) and error.options:
        group, _, choice = str(error.missing_cfg_file).rpartition("/")
        return f"There is no {group} {choice!r}. {format_suggestion(choice, error.options)}"
    if unknown := re.search(r"Could not override '([^']+)'", message):
        return format_unknown_option(unknown[1], option_names)
    causes = [error]  # OmegaConf re-raises errors in a way that can make the chain cyclic.
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
        causes.append(cause)
    for cause in causes:
        if isinstance(cause, ConfigKeyError | ValidationError) and cause.full_key:
            if cause.full_key not in option_names and not cause.full_key.startswith("hydra"):
                return format_unknown_option(cause.full_key, option_names)
            return f"{cause.full_key}={cause.value} is not valid. {str(cause).splitlines()[0]}."
    return " ".join(message.split("Config search path")[0].split("full_key")[0].split())
