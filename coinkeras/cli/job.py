"""Convert one composed config to a request, and run it in the process that the launcher chose."""

import sys
from pathlib import Path
from typing import Any, cast

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from coinkeras.cli.commands import import_command
from coinkeras.cli.options import create_request
from coinkeras.common.config.groups import list_group_choices
from coinkeras.common.keras_settings import override_process_settings
from coinkeras.data.output_directory import JOURNAL_FILE
from coinkeras.errors import InputError


class CommandAborted(BaseException):
    """Carries the exception in `args[0]` past Hydra.

    Hydra prints an extra line for a job's `Exception`, and turns a callback's into a warning.
    """


def run_job(config_name: str, config: DictConfig) -> float | None:
    """Run a command once.

    Args:
        config_name: The command's module in `coinkeras.cli.commands`.
        config: The job's config.

    Returns:
        The command's score, if it has one, as the objective of a sweeper.
    """
    override_process_settings()
    hydra_config = HydraConfig.get()
    run_command = import_command(config_name).run_command
    if hydra_config.mode == RunMode.MULTIRUN:
        print(f"#{hydra_config.job.num}:", *hydra_config.overrides.task, file=sys.stderr)
        output_directory = Path(hydra_config.runtime.output_dir)
        return run_command(create_job_request(config_name, config, output_directory))
    try:
        request = create_job_request(config_name, config, None)
        if hasattr(request, "output") and (request.output / "0" / JOURNAL_FILE).exists():
            raise InputError(
                f"{request.output / '0'} contains the results of a sweep. Choose another output."
            )
        return run_command(request)
    except Exception as error:
        raise CommandAborted(error) from None


def create_job_request(config_name: str, config: DictConfig, output_directory: Path | None) -> Any:
    """Resolve and validate a job's config. `HydraConfig` must be set to that job's.

    Args:
        config_name: The command's module in `coinkeras.cli.commands`.
        config: The job's config, without its `hydra` node.
        output_directory: The job's directory in a sweep, which replaces `output`.

    Returns:
        An instance of the command's `Request`.
    """
    values = cast(dict[str, Any], OmegaConf.to_container(config, resolve=True))
    if output_directory and "output" in values:
        values["output"] = str(output_directory)
    choices = HydraConfig.get().runtime.choices
    for group in ("tracker", "detector"):
        # The group's explicit values would silently replace all those of the preset.
        if choices.get(group) in set(list_group_choices(group)) - {values.get("preset")}:
            raise InputError(
                f"{group}={choices[group]} conflicts with preset={values['preset']}. Remove one."
            )
    command = import_command(config_name)
    if hasattr(command, "prepare_config"):
        values = command.prepare_config(values)
    return create_request(command.Request, values)
