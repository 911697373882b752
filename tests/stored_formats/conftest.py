"""Fixtures that extract the files of release fa70f5d and run the command line on them."""

import json
import runpy
import sys
import tarfile
from contextlib import chdir
from pathlib import Path

import pytest

ARCHIVE = Path(__file__).with_name("fixtures") / "fa70f5d.tar.xz"


@pytest.fixture
def release_directory(tmp_path):
    """A fresh copy of the archive's files, as the working directory."""
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(tmp_path)
    for path in tmp_path.glob("runs/*/*.json"):
        path.write_text(path.read_text().replace("<ROOT>", tmp_path.resolve().as_posix()))
    with chdir(tmp_path):
        yield tmp_path


@pytest.fixture
def expected(release_directory):
    """The values that the release recorded."""
    return json.loads((release_directory / "expected.json").read_text())


@pytest.fixture
def run_command(monkeypatch):
    """A function that runs `python -m coinkeras ARGUMENTS` in this process and asserts success."""

    def run_module(*arguments):
        monkeypatch.setattr(sys, "argv", ["coinkeras", *arguments])
        with pytest.raises(SystemExit) as exit_info:
            runpy.run_module("coinkeras", run_name="__main__")
        assert exit_info.value.code == 0

    return run_module
