"""Callbacks that run when a module is imported, without causing that import."""

import importlib.util
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


def call_after_import(name: str, callback: Callable[[Any], object]) -> None:
    """Call a function once a module has been executed, which may be immediately.

    Args:
        name: The module's full name.
        callback: Receives the module.
    """
    if name in sys.modules:
        callback(sys.modules[name])
    else:
        sys.meta_path.insert(0, _CallbackFinder(name, callback))


class _CallbackFinder:
    """Adds the callback to the loader that the other finders select, and removes itself."""

    def __init__(self, name: str, callback: Callable[[Any], object]) -> None:
        self._name, self._callback = name, callback

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != self._name:
            return None
        sys.meta_path = [finder for finder in sys.meta_path if finder is not self]
        spec: Any = importlib.util.find_spec(name)
        execute_module = spec.loader.exec_module

        def execute_and_call(module: ModuleType) -> None:
            execute_module(module)
            self._callback(module)

        spec.loader.exec_module = execute_and_call
        return spec
