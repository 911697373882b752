import os
import subprocess
import sys
from pathlib import Path

import pytest

from coinkeras.cli.main import main

TEST_DIRECTORY = Path(__file__).parent


class ToyCommand:
    """`coinkeras train` with the toy recipe, into directories under `root`."""

    def __init__(self, root):
        self.root, self.processes = root, []
        (root / "conf" / "experiment").mkdir(parents=True)
        (root / "conf" / "experiment" / "toy.yaml").write_text(
            "# @package _global_\n"
            "model: {architecture: thesis_segmenter}\n"
            "recipe: {function: 'toy_recipe:task'}\n"
            "steps: 6\n"
            "batch_size: 2\n"
        )

    def build_arguments(self, name, options):
        paths = [f"data.root={self.root / 'conf'}", f"output={self.root / name}"]
        return [
            "train",
            "experiment=toy",
            *paths,
            *options,
            "--config-dir",
            str(self.root / "conf"),
        ]

    def run_training(self, name, *options):
        return main(self.build_arguments(name, options))

    def start(self, name, *options, **environment):
        command = [
            sys.executable,
            TEST_DIRECTORY / "toy_recipe.py",
            *self.build_arguments(name, options),
        ]
        self.processes.append(subprocess.Popen(command, env=os.environ | environment))
        return self.processes[-1]


def create_toy_command(tmp_path_factory):
    command = ToyCommand(tmp_path_factory.mktemp("toy"))
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(TEST_DIRECTORY)
        yield command
    for process in command.processes:
        process.kill()
        process.wait()


toy = pytest.fixture(create_toy_command, name="toy")
module_toy = pytest.fixture(create_toy_command, name="module_toy", scope="module")
