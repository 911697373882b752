"""The architectures that a record may name. A record is data: it cannot reference other code."""

import inspect
import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from coinkeras.errors import InputError, format_suggestion

if TYPE_CHECKING:
    import keras


@dataclass(frozen=True, kw_only=True)
class Architecture:
    """A family of models with one builder.

    Attributes:
        builder: The function that builds the model, as "module:function".
        recipe: The file in `conf/recipe/` that trains it.
        task: "tracking" or "detection".
        roles: The roles that a checkpoint of this architecture can have. The first is the default.
        backbone: The backbone's name, or None if the builder has a `backbone` argument.
    """

    builder: str
    recipe: str
    task: str
    roles: tuple[str, ...]
    backbone: str | None = None


ARCHITECTURES = {
    "thesis_segmenter": Architecture(
        builder="coinkeras.models.segmenter.thesis:build_thesis_segmenter",
        recipe="thesis_segmenter",
        task="tracking",
        roles=("segmenter_thesis",),
        backbone="vgg16",
    ),
    "fast_segmenter": Architecture(
        builder="coinkeras.models.segmenter.fast:build_fast_segmenter",
        recipe="fast_segmenter",
        task="tracking",
        roles=("segmenter_fast", "segmenter_accurate"),
        backbone="mobilenetv3",
    ),
    "recurrent_segmenter": Architecture(
        builder="coinkeras.models.segmenter.recurrent:build_recurrent_segmenter",
        recipe="recurrent_segmenter",
        task="tracking",
        roles=("segmenter_fast", "segmenter_accurate"),
        backbone="mobilenetv3",
    ),
    "fast_tdid": Architecture(
        builder="coinkeras.models.tdid.fast:build_fast_tdid",
        recipe="tdid_fast",
        task="detection",
        roles=("proposer",),
        backbone="mobilenetv3",
    ),
    "tdid_verifier": Architecture(
        builder="coinkeras.models.tdid.verifier:build_verifier",
        recipe="tdid_verifier",
        task="detection",
        roles=("verifier", "second_verifier"),
        backbone="dinov2_small",
    ),
    "correlation_tdid": Architecture(
        builder="coinkeras.models.tdid.correlation:build_correlation_tdid",
        recipe="correlation_tdid",
        task="detection",
        roles=("proposer",),
        backbone="resnet18",
    ),
    "aligned_verifier": Architecture(
        builder="coinkeras.models.tdid.aligned_verifier:build_aligned_verifier",
        recipe="aligned_verifier",
        task="detection",
        roles=("verifier",),
        backbone="dinov2_small",
    ),
    "thesis_tdid": Architecture(
        builder="coinkeras.models.tdid.thesis:build_thesis_tdid",
        recipe="tdid_thesis",
        task="detection",
        roles=("detector_thesis",),
    ),
}


def get_architecture(name: str) -> Architecture:
    """Look up an architecture.

    Args:
        name: A key of `ARCHITECTURES`. Any other value raises `InputError`.

    Returns:
        The architecture of that name.
    """
    if name not in ARCHITECTURES:
        raise InputError(
            f"There is no architecture {name!r}. {format_suggestion(name, ARCHITECTURES)}"
        )
    return ARCHITECTURES[name]


def build_model(name: str, arguments: Mapping[str, Any]) -> keras.Model:
    """Import an architecture's builder, which loads TensorFlow, and call it.

    Args:
        name: A key of `ARCHITECTURES`.
        arguments: The builder's keyword arguments.

    Returns:
        A new model, with pretrained weights in the backbone and initial weights elsewhere.
    """
    builder = pkgutil.resolve_name(get_architecture(name).builder)
    try:
        inspect.signature(builder).bind(**arguments)
    except TypeError as error:
        raise InputError(
            f"The builder of {name} {error}. Use the version that wrote the checkpoint."
        ) from error
    return builder(**arguments)
