"""Registers the package's Keras classes when Keras first looks one up, and not at import.

Importing the models as soon as Keras is imported would be circular whenever one of them is what
imports Keras. So the hook only wraps the function with which Keras looks up a class.
"""

import importlib
from functools import cache, wraps
from typing import Any

from coinkeras.common.import_hook import call_after_import

_NAME_PREFIX = "coinkeras>"
_REGISTRY_MODULE = "keras.src.saving.object_registration"


def install_import_hook() -> None:
    """Make `keras.saving.load_model` find the package's classes. This does not import Keras."""
    call_after_import(_REGISTRY_MODULE, _wrap_class_lookup)


def _wrap_class_lookup(module: Any) -> None:
    look_up_class = module.get_registered_object

    @wraps(look_up_class)
    def get_registered_object(name: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(name, str) and name.startswith(_NAME_PREFIX):
            _import_model_modules()
        return look_up_class(name, *args, **kwargs)

    module.get_registered_object = get_registered_object


@cache
def _import_model_modules() -> None:
    import pkgutil

    package = importlib.import_module("coinkeras.models")
    names = [info.name for info in pkgutil.walk_packages(package.__path__, "coinkeras.models.")]
    for name in (*names, "coinkeras.zoo.zoo_model"):
        importlib.import_module(name)
