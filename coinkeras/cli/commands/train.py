"""Train a model, or fine-tune one from the zoo. The same command resumes an interrupted run.

coinkeras train experiment=finetune data.root=my_coin init=fast steps=300 output=runs/coin
"""

import shlex
from functools import partial
from typing import Any, cast

from coinkeras.common.config.groups import read_group
from coinkeras.common.config.validation import precheck_arguments
from coinkeras.errors import InputError
from coinkeras.jobs.train import train_model
from coinkeras.jobs.train_request import TrainRequest

Request = TrainRequest


def prepare_config(values: dict[str, Any]) -> dict[str, Any]:
    """Normalize the `model` and `recipe` nodes, and check a shipped recipe's arguments.

    Args:
        values: The resolved config.

    Returns:
        The config, with the recipe named as config.json stores it: `function`, as module:name.
    """
    from hydra.core.hydra_config import HydraConfig

    model, recipe = dict(values.get("model") or {}), dict(values.get("recipe") or {})
    if function := recipe.pop("function", None):
        recipe["_target_"] = str(function).replace(":", ".")
    choices = HydraConfig.get().runtime.choices
    recipes = read_group("recipe")
    _remove_stale_defaults(recipe, recipes.get(choices.get("recipe", ""), {}), "_target_")
    model_defaults = read_group("model").get(choices.get("model", ""), {})
    _remove_stale_defaults(model, model_defaults, "architecture")
    if target := recipe.pop("_target_", None):
        declared = next(
            (
                recipe_defaults
                for recipe_defaults in recipes.values()
                if recipe_defaults["_target_"] == target
            ),
            {},
        )
        precheck_arguments(recipe, declared, "recipe")
        recipe = {"function": function or ":".join(str(target).rsplit(".", 1)), **recipe}
    return values | {"model": model, "recipe": recipe}


def run_command(request: TrainRequest) -> float | None:
    """Train, and print which weights were kept.

    Args:
        request: The run's options.

    Returns:
        The validation score of the kept weights, if there is one.
    """
    from hydra.core.hydra_config import HydraConfig
    from omegaconf import OmegaConf

    hydra_config = HydraConfig.get()
    overrides = cast(list[str], OmegaConf.to_container(hydra_config.overrides.task))
    command = ["coinkeras", "train", *overrides]
    for source in hydra_config.runtime.config_sources:
        if source.provider == "command-line":
            command += ["--config-dir", source.path]
    explicit_options = {override.partition("=")[0].lstrip("+") for override in overrides}
    load_recipe = partial(instantiate_recipe, request.recipe)
    selection = train_model(request, load_recipe, shlex.join(command), explicit_options)
    if selection is None:
        return None
    if selection.is_parent_kept:
        advice = "Try more data, more steps or another optimizer.learning_rate."
    else:
        advice = f"Use it with preset={shlex.quote(str(request.output))}"
    print(f"{selection.format_outcome()} {advice}")
    return selection.kept_metrics.get("score")


def instantiate_recipe(recipe: dict[str, Any]) -> partial:
    """Import a recipe and bind its options, instantiating those that have a `_target_`.

    Args:
        recipe: `function`, as module:name, and the function's keyword arguments.

    Returns:
        The partial function, which still takes the model and the data source.
    """
    from hydra.errors import InstantiationException
    from hydra.utils import get_method, instantiate

    arguments = dict(recipe)
    function = arguments.pop("function")
    target = function.replace(":", ".")
    try:
        bound = instantiate({"_target_": target, **arguments}, _partial_=True, _convert_="all")
    except InstantiationException as error:
        raise InputError(
            f"The recipe {function} cannot be imported. Name a function in a module on "
            f"PYTHONPATH. {str(error.__cause__ or error).splitlines()[0]}"
        ) from error
    return partial(get_method(target), **bound.keywords)


def _remove_stale_defaults(node: dict[str, Any], defaults: dict[str, Any], key: str) -> None:
    """If `node[key]` replaces the function of a group's file, drop that function's defaults."""
    if node.get(key) != defaults.get(key):
        for name, default in defaults.items():
            if node.get(name) == default:
                node.pop(name, None)
