"""Fixtures for optional resources: benchmark data and the oracles' Python environments."""

import os
from pathlib import Path

import pytest
from hypothesis import settings

import coinkeras  # noqa: F401  (sets TensorFlow's environment before any test imports it)

# Subprocesses inherit it, so the tests share their traced graphs and leave the user's cache alone.
os.environ.setdefault("COINKERAS_CACHE", str(Path(__file__).parents[1] / ".pytest_cache/graphs"))
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """Run the zoo's long contract test before the last directories, so that no worker idles."""
    items.sort(key=lambda item: item.path.parent.name in ("training", "visualization"))


@pytest.fixture(scope="session")
def shared_data() -> Path:
    """The benchmark data directory: $COINKERAS_DATA, else ../shared/data beside the checkout."""
    path = Path(os.environ.get("COINKERAS_DATA") or Path(__file__).parents[2] / "shared" / "data")
    if not path.is_dir():
        pytest.skip("no benchmark data; set COINKERAS_DATA")
    return path


def get_interpreter_path(environment_variable: str) -> str:
    if not os.environ.get(environment_variable):
        pytest.skip(f"{environment_variable} is not set; .ci/run creates that environment")
    return os.environ[environment_variable]


@pytest.fixture(scope="session")
def tf215_python() -> str:
    """The path of a Python interpreter with TensorFlow 2.15 and tensorflow-addons."""
    return get_interpreter_path("COINKERAS_TF215_PYTHON")


@pytest.fixture(scope="session")
def torch_python() -> str:
    """The path of a Python interpreter with PyTorch, timm and transformers."""
    return get_interpreter_path("COINKERAS_TORCH_PYTHON")
