"""Compare TDID's joint embeddings, and its RPN with and without the box detection head.

    python tools/tdid_ablation.py COCO DAVIS OBJECTS --experiment tdid_resnet18 --steps 2000

Every variant trains as the experiment does, on the same copy-paste scenes, and is evaluated on
scenes of held-out images and objects. Prints Markdown tables of AP50.
"""

import argparse
from collections.abc import Callable
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any

import coinkeras  # noqa: F401  # Sets TensorFlow's environment, so it comes first.

# isort: split
import keras
from measure import print_table

from coinkeras.augmentation.copy_paste.difficulty import EASY_DIFFICULTY
from coinkeras.common.config.groups import read_config_file
from coinkeras.common.config.training import OptimizerConfig, ScheduleConfig
from coinkeras.common.config.validation import get_default_arguments
from coinkeras.jobs.recipes.tdid_samples import build_samplers
from coinkeras.jobs.recipes.tdid_thesis import DIFFICULTY, build_cached_task, thesis_task
from coinkeras.jobs.recipes.tdid_thesis_features import cache_features, evaluate_heads
from coinkeras.jobs.train_request import DataSource
from coinkeras.models.tdid.thesis import build_thesis_tdid
from coinkeras.training.freeze import freeze_layers
from coinkeras.training.loop import run_training_loop

FEATURES = ("img", "cc", "diff")
EMBEDDINGS = ["+".join(x) for count in (1, 2, 3) for x in combinations(FEATURES, count)]


def parse_arguments() -> argparse.Namespace:
    """Return the command-line options."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parts, experiments = ["embeddings", "head"], ["tdid_vgg16", "tdid_resnet18"]
    parser.add_argument("data", nargs="+", help="dataset directories for copy-paste scenes")
    parser.add_argument("--experiment", choices=experiments, default=experiments[0])
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--embeddings", nargs="+", default=EMBEDDINGS, help="such as cc+diff")
    parser.add_argument("--backbone", help="replaces the experiment's backbone")
    parser.add_argument("--width", type=int, help="replaces its filters of each convolution")
    parser.add_argument(
        "--scenes", type=int, help="replaces its cached scenes; validation uses a ninth as many"
    )
    parser.add_argument("--steps", type=int, default=1000, help="training steps of each variant")
    parser.add_argument("--seed", type=int, default=0)
    return parser.parse_args()


def format_row(variant: str, metrics: dict[str, float]) -> dict[str, str]:
    """Return the table row of `variant`: the AP50 values of `metrics`, in percent."""
    columns = {name.removeprefix("AP50 "): value for name, value in metrics.items()}
    columns["all"] = columns.pop("score")
    return {"Variant": variant} | {name: f"{100 * value:.1f}" for name, value in columns.items()}


def create_trainer(options: argparse.Namespace) -> Callable[..., Callable[..., dict[str, float]]]:
    """Return a function that trains one variant, and binds `evaluate_heads` to the result."""
    experiment = read_config_file(f"experiment/{options.experiment}")
    model_arguments = experiment["model"] | {
        name: value for name in ("backbone", "width") if (value := getattr(options, name))
    }
    recipe = get_default_arguments(thesis_task) | experiment["recipe"]
    recipe["more_data"] = options.data[1:]
    if options.scenes:
        recipe |= {"cached_scenes": options.scenes, "validation_scenes": options.scenes // 9}
    # PyYAML reads 1e-3 as a string.
    optimizer: dict[str, Any] = {name: float(x) for name, x in experiment["optimizer"].items()}
    schedule = ScheduleConfig(
        steps=options.steps,
        batch_size=experiment["batch_size"],
        optimizer=OptimizerConfig(**optimizer),
        seed=options.seed,
    )
    data = DataSource(Path(options.data[0]))
    sample_training, sample_validation = build_samplers(
        data,
        recipe["more_data"],
        recipe["scene"],
        recipe["targets"],
        recipe["views"],
        EASY_DIFFICULTY if recipe["easy"] else DIFFICULTY,
    )
    initial_model = build_thesis_tdid(**model_arguments)
    samples = cache_features(initial_model, sample_training, recipe["cached_scenes"])

    def train_variant(**arguments: Any) -> Callable[..., dict[str, float]]:
        keras.utils.set_random_seed(options.seed)
        model = build_thesis_tdid(**model_arguments, **arguments)
        if samples:
            task = build_cached_task(model, samples, [])
        else:
            freeze_layers(model, experiment["freeze"])
            task = thesis_task(model, data, **recipe)
        run_training_loop(task, schedule)
        held_out = cache_features(model, sample_validation, recipe["validation_scenes"])
        return partial(evaluate_heads, model, held_out)

    return train_variant


def main() -> None:
    """Train and evaluate the variants that `--parts` selects."""
    options = parse_arguments()
    train_variant = create_trainer(options)
    if "embeddings" in options.parts:
        rows = []
        for embedding in options.embeddings:
            evaluate_variant = train_variant(embedding=embedding.split("+"), box_head=False)
            rows.append(format_row(embedding.upper(), evaluate_variant()))
        print_table(rows)
    if "head" in options.parts:
        evaluate_variant = train_variant(box_head=True)
        stages = {"RPN": False, "RPN and box head": True}
        print_table([format_row(name, evaluate_variant(x)) for name, x in stages.items()])


if __name__ == "__main__":
    main()
