"""The `coinkeras` command: select the subcommand, and print expected errors as one line."""

import atexit
import gc
import os
import re
import signal
import sys
from collections.abc import Sequence
from importlib import metadata

from coinkeras.cli.commands import import_command
from coinkeras.errors import InputError, format_os_error, format_suggestion

# The command "a b" is the module cli/commands/a_b.py with the config conf/a_b.yaml.
COMMANDS = {
    "demo": "Track a coin in a rendered clip",
    "track": "Segment a prompted object in a video, and classify its visible side",
    "annotate": "Prompt, review and correct a track on a local web page",
    "detect": "Detect given objects in images",
    "evaluate": "Score a preset on a benchmark dataset",
    "train": "Train a model, or fine-tune one on your own data",
    "export tracker": "Write a tracker as a SavedModel for TF Serving",
    "export detector": "Write a detector as a SavedModel for TF Serving",
    "zoo": "List the trained checkpoints",
}
HELP_FLAGS = {"-h", "--help"}
COMPLETION_FLAGS = ("-sc", "--shell-completion")


def format_usage() -> str:
    """Return the top-level help, which lists the commands."""
    rows = [f"  {name:<17}{description}" for name, description in COMMANDS.items()]
    footer = "COMMAND --help lists its options."
    return "\n".join(["usage: coinkeras COMMAND [option=value ...]", "", *rows, "", footer])


def dispatch_command(arguments: Sequence[str]) -> None:
    """Run a command.

    Args:
        arguments: The command's name, followed by its options and flags.
    """
    for name in COMMANDS:
        word_count = len(name.split())
        if list(arguments[:word_count]) == name.split():
            _run_command(name, arguments[word_count:])
            return
    if not arguments or HELP_FLAGS & set(arguments[:2]):
        print(format_usage())
    elif arguments[0] == "--version":
        print(metadata.version("coinkeras"))
    elif arguments[0] in COMPLETION_FLAGS:
        _run_shell_completion(arguments)
    elif candidates := [name for name in COMMANDS if name.split()[0] == arguments[0]]:
        raise InputError(f"Use {' or '.join(f'`coinkeras {name}`' for name in candidates)}.")
    else:
        remedy = format_suggestion(arguments[0], COMMANDS)
        raise InputError(f"There is no command {arguments[0]!r}. {remedy}")


def _run_command(name: str, arguments: Sequence[str]) -> None:
    config_name = name.replace(" ", "_")
    if HELP_FLAGS & set(arguments):
        from coinkeras.cli.help import format_help

        print(format_help(config_name, import_command(config_name)))
    else:
        from coinkeras.cli.launcher import launch_command

        launch_command(config_name, arguments)


def _run_shell_completion(arguments: Sequence[str]) -> None:
    """Complete a command's name here, and delegate the rest to Hydra's completion plug-ins."""
    if not arguments[-1].startswith("query="):
        _run_command("zoo", arguments)  # The install script is the same for every command.
        return
    line = re.sub(r"\s+", " ", os.environ.get("COMP_LINE", "").lstrip()).partition(" ")[2]
    for name in COMMANDS:
        if line.startswith(f"{name} "):
            os.environ["COMP_LINE"] = f"coinkeras {line.removeprefix(f'{name} ')}"
            _run_command(name, arguments)
            return
    matches = {name.split()[line.count(" ")] for name in COMMANDS if name.startswith(line)}
    print(*sorted(matches), sep="\n")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line. With COINKERAS_DEBUG=1, errors propagate with their traceback.

    Args:
        arguments: The arguments after `coinkeras`; by default those of the process.

    Returns:
        The exit status: 0, 1 for invalid input, or 130 after an interrupt.
    """
    arguments = sys.argv[1:] if arguments is None else arguments
    atexit.register(gc.freeze)  # Collecting TensorFlow's objects would delay the exit by a second.
    if os.environ.get("COINKERAS_DEBUG"):
        dispatch_command(arguments)
        return 0
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")  # Otherwise each download retry is logged.
    # SIGTERM raises KeyboardInterrupt, as SIGINT does, so that open files are finalized.
    previous_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        dispatch_command(arguments)
    except (InputError, OSError) as error:
        message = format_os_error(error) if isinstance(error, OSError) else str(error)
        print("coinkeras:", *message.splitlines(), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("coinkeras: Interrupted. The results written so far are kept.", file=sys.stderr)
        return 130
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
    return 0
