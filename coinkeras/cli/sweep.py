"""Validate a sweep before its first job starts."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.experimental.callback import Callback
from omegaconf import DictConfig, OmegaConf, open_dict

from coinkeras.cli.job import CommandAborted, create_job_request
from coinkeras.data.output_directory import JOURNAL_FILE
from coinkeras.errors import InputError


class SweepValidation(Callback):
    """Checks the sweep's directory and, for the basic sweeper, every job's options.

    Args:
        config_name: The command's module in `coinkeras.cli.commands`.
    """

    def __init__(self, config_name: str) -> None:
        self._config_name = config_name

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        """Raise `CommandAborted` if the sweep with the controller config `config` is invalid."""
        try:
            self._validate_job_config(config)
        except Exception as error:
            raise CommandAborted(error) from None
        finally:
            HydraConfig.instance().set_config(config)

    def _validate_job_config(self, config: DictConfig) -> None:
        sweep_directory = Path(config.hydra.sweep.dir)
        if (sweep_directory / JOURNAL_FILE).exists():
            raise InputError(
                f"{sweep_directory} contains the results of a single run. Choose another output."
            )
        if not config.hydra.sweeper._target_.endswith(f".{BasicSweeper.__name__}"):
            return  # Other sweepers choose their jobs as they run.
        subdirectories: list[str] = []
        for job_config in _compose_jobs(config):
            HydraConfig.instance().set_config(job_config)
            subdirectory = str(job_config.hydra.sweep.subdir)
            if subdirectory in subdirectories:
                raise InputError(
                    f"Two jobs would write to {sweep_directory / subdirectory}. "
                    "Make hydra.sweep.subdir depend on every swept option."
                )
            subdirectories.append(subdirectory)
            task_config = OmegaConf.masked_copy(
                job_config, [str(key) for key in job_config if key != "hydra"]
            )
            create_job_request(self._config_name, task_config, sweep_directory / subdirectory)
        stale_directory = sweep_directory / str(len(subdirectories))
        if subdirectories[0] == "0" and any(stale_directory.glob("*")):
            raise InputError(
                f"{stale_directory} contains the results of a longer sweep. Choose another output."
            )


def _compose_jobs(config: DictConfig) -> Iterator[DictConfig]:
    """Yield the config of each job that the basic sweeper will launch."""
    loader = GlobalHydra.instance().config_loader()
    parameters = [f"{name}={value}" for name, value in (config.hydra.sweeper.params or {}).items()]
    arguments = cast(list[str], OmegaConf.to_container(config.hydra.overrides.task))
    overrides = OverridesParser.create(loader).parse_overrides(parameters + arguments)
    (jobs,) = BasicSweeper.split_arguments(overrides, max_batch_size=None)
    for index, job_overrides in enumerate(jobs):
        job_config = loader.load_sweep_config(config, job_overrides)
        with open_dict(job_config):
            job_config.hydra.job.id, job_config.hydra.job.num = str(index), index
        yield job_config
