"""Shared benchmark utilities: process measurement and table output."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

COINKERAS_COMMAND = (sys.executable, "-m", "coinkeras")
TOOLS_DIRECTORY = Path(__file__).parent


class ProcessResult(NamedTuple):
    """A finished process's output, wall time in seconds and peak resident memory in MB."""

    stdout: str
    wall_s: float
    peak_mb: float


def run_process(command: Sequence[Any], expected_status: int = 0) -> ProcessResult:
    """Run and measure a command. Exit with its output if its status is not `expected_status`.

    Linux counts the caller's memory towards a child's peak, so call this from a small process.

    Args:
        command: The program and its arguments, each converted with `str`.
        expected_status: The exit status that counts as success.

    Returns:
        The process's output and measurements.
    """
    arguments = [str(argument) for argument in command]
    print("$", *arguments, file=sys.stderr)
    start_time = time.perf_counter()
    with tempfile.TemporaryFile("w+") as stderr_file:
        process = subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=stderr_file, text=True)
        stdout = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        if os.waitstatus_to_exitcode(status) != expected_status:
            stderr_file.seek(0)
            sys.exit(f"{stdout}{stderr_file.read()}The command above failed.")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return ProcessResult(stdout, time.perf_counter() - start_time, peak_bytes / 1e6)


def run_coinkeras(name: str, output: Path, *overrides: str) -> tuple[dict, ProcessResult]:
    """Run and measure a coinkeras command.

    Args:
        name: The command's name, such as "track".
        output: Its output directory.
        *overrides: Its other options, each as KEY=VALUE.

    Returns:
        The content of summary.json, and the process's measurements.
    """
    process = run_process([*COINKERAS_COMMAND, name, *overrides, f"output={output}"])
    return json.loads((output / "summary.json").read_text()), process


def print_table(rows: Sequence[Mapping[str, Any]]) -> None:
    """Print a Markdown table, with floats rounded to three significant digits.

    Args:
        rows: One mapping for each row. Every key becomes a column.
    """
    columns = list(dict.fromkeys(key for row in rows for key in row))
    lines = [columns, ["---"] * len(columns)]
    lines += [[_format_cell(row.get(column, "")) for column in columns] for row in rows]
    print("", *(f"| {' | '.join(line)} |" for line in lines), sep="\n", flush=True)


def _format_cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if abs(value) >= 100 else f"{value:#.3g}".rstrip(".")
    return str(value)
