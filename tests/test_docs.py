"""Examples that need data or hours cannot run in CI, but their options must still exist."""

import importlib
import re
import shlex
from pathlib import Path

import pytest

from coinkeras.cli.main import COMMANDS, main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def list_commands(page):
    blocks = re.findall(r"(?ms)^```sh\n(.*?)^```", page.read_text(encoding="utf-8"))
    return re.findall(r"(?m)^coinkeras (.*)$", "".join(blocks).replace("\\\n", " "))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_compose_and_links_resolve(page, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name in COMMANDS:
        command = importlib.import_module(f"coinkeras.cli.commands.{name.replace(' ', '_')}")
        monkeypatch.setattr(command, "run_command", lambda request: None)
    for line in list_commands(page):
        for root in re.findall(r"data\.root=(\w[\w/-]*)", line):
            Path(root, "something").mkdir(parents=True, exist_ok=True)
        line = re.sub(r"preset=\S*run\S*", "preset=fast", line)  # The run does not exist here.
        line = re.sub(r"hydra[/.]launcher\S*", "", line)  # A worker would run the real command.
        if "--config-dir" not in line:
            assert main(shlex.split(line, comments=True)) == 0, line
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists(), target
