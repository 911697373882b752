"""The fast detector's second stage: it classifies a proposal and refines its box.

Its trained head receives only the similarities between the patches of a crop and those of the
target's nearest views, so it cannot memorize the training objects.
"""

from typing import NamedTuple

import keras
import tensorflow as tf
from keras import layers, ops

from coinkeras.errors import InputError
from coinkeras.models.backbones.dinov2 import WIDTH
from coinkeras.models.tdid.patch_features import (
    PATCH_FEATURE_SIZE,
    TOKEN_BLOCKS,
    TOKEN_EMBEDDING_SIZE,
)
from coinkeras.models.tdid.patch_matching import (
    MATCH_MAP_COUNT,
    MATCH_STATISTIC_COUNT,
    MatchPatches,
)
from coinkeras.ops import boxes as box_ops
from coinkeras.ops.boxes import ScoredBoxes

TEMPLATE_COUNT = 4
MASK_SIZE = 8
"""Edge length of the mask that the verifier predicts over a crop, in cells."""
_PROPOSAL_FEATURE_COUNT = 3
_HEAD_FILTERS = 24


class VerifierHeadInputs(NamedTuple):
    """The inputs of the verifier's head, for P pairs of a crop and a target.

    Attributes:
        match_maps: [P, n + 2, n + 2, MATCH_MAP_COUNT], from `match_patches`.
        match_statistics: [P, MATCH_STATISTIC_COUNT], from `match_patches`.
        proposal_features: [P, 3]: the proposal's log score, the difference between its log aspect
            ratio and the view's, and its log size.
    """

    match_maps: tf.Tensor
    match_statistics: tf.Tensor
    proposal_features: tf.Tensor

    def to_model_inputs(self) -> dict[str, tf.Tensor]:
        """Return the fields under the names of the head's input layers."""
        return dict(zip(("maps", "measures", "cues"), self, strict=True))


def build_verifier(grid: int = 6) -> keras.Model:
    """Build a verifier.

    Args:
        grid: n, the number of patches along each edge of a template.

    Returns:
        A model of the patch features "crop" [P, (n + 2)², C] and "templates" [P, 4, n², C], the
        foreground "weights" [P, 4, n²], and the proposal features "cues" [P, 3]. It outputs the
        logits "same" (the crop shows the target) and "fits" (the refined box is accurate) [P, 1],
        the logits "mask" [P, 8, 8, 1], and "shifts" [P, 4]: corner offsets in box sizes.
    """
    if not 2 <= grid <= 32:
        raise InputError(f"model.grid={grid} must be from 2 to 32.")
    embedder = _build_patch_embedder()
    inputs = {
        "crop": keras.Input(((grid + 2) ** 2, PATCH_FEATURE_SIZE), name="crop"),
        "templates": keras.Input((TEMPLATE_COUNT, grid**2, PATCH_FEATURE_SIZE), name="templates"),
        "weights": keras.Input((TEMPLATE_COUNT, grid**2), name="weights"),
        "cues": keras.Input((_PROPOSAL_FEATURE_COUNT,), name="cues"),
    }
    templates = embedder(ops.reshape(inputs["templates"], (-1, grid**2, PATCH_FEATURE_SIZE)))
    templates = ops.reshape(templates, (-1, TEMPLATE_COUNT, grid**2, templates.shape[-1]))
    matcher = MatchPatches(name="match", dtype="float32")
    maps, statistics = matcher(embedder(inputs["crop"]), templates, inputs["weights"])
    head_inputs = VerifierHeadInputs(maps, statistics, inputs["cues"]).to_model_inputs()
    return keras.Model(inputs, _build_verifier_head(grid)(head_inputs), name="tdid_verifier")


class VerifierParts:
    """Exposes the stages of a verifier.

    Args:
        model: A model from `build_verifier`, or one loaded from a `.keras` file.

    Attributes:
        grid_size: The `grid` that the model was built with.
        patch_embedder: Maps patch features [N, patch_count, PATCH_FEATURE_SIZE] to embeddings
            [N, patch_count, PATCH_EMBEDDING_SIZE].
        whitening_layers: The embedder's dense layer for each of `TOKEN_BLOCKS`.
        patch_matcher: The `MatchPatches` layer.
        head: The model that is trained by gradient descent.
    """

    def __init__(self, model: keras.Model) -> None:
        self.grid_size = round(model.input["weights"].shape[-1] ** 0.5)
        self.patch_embedder = model.get_layer("embed")
        self.whitening_layers = [self.patch_embedder.get_layer(f"whiten{i}") for i in TOKEN_BLOCKS]
        self.patch_matcher = model.get_layer("match")
        self.head = model.get_layer("judge")

    def verify_boxes(self, head_inputs: VerifierHeadInputs, boxes: tf.Tensor) -> ScoredBoxes:
        """Run the head and decode its outputs.

        Args:
            head_inputs: The inputs for P proposals.
            boxes: [P, 4] corners of the proposals, in pixels.

        Returns:
            Refined corners [P, 4] in pixels, and scores [P] in [0, 1].
        """
        return decode_verifier_outputs(self.head(head_inputs.to_model_inputs()), boxes)


def decode_verifier_outputs(outputs: dict[str, tf.Tensor], boxes: tf.Tensor) -> ScoredBoxes:
    """Apply the predicted corner offsets, and combine the two logits into a score.

    Args:
        outputs: The verifier's outputs for P proposals.
        boxes: [P, 4] corners of the proposals, in pixels.

    Returns:
        Refined corners [P, 4] in pixels, and scores [P] in [0, 1].
    """
    return ScoredBoxes(
        boxes + outputs["shifts"] * ops.tile(box_ops.compute_sizes(boxes), (1, 2)),
        (ops.sigmoid(outputs["same"]) * ops.sigmoid(outputs["fits"]))[:, 0],
    )


def _build_patch_embedder() -> keras.Model:
    """Build the whitening of each block's tokens. The recipe fits its weights in closed form."""
    patches = keras.Input((None, PATCH_FEATURE_SIZE))
    boundaries = [WIDTH * (index + 1) for index in range(len(TOKEN_BLOCKS))]
    *tokens, histograms = ops.split(patches, boundaries, -1)
    embeddings = [
        layers.UnitNormalization(dtype="float32")(
            layers.Dense(TOKEN_EMBEDDING_SIZE, name=f"whiten{block}", dtype="float32")(x)
        )
        for block, x in zip(TOKEN_BLOCKS, tokens, strict=True)
    ]
    return keras.Model(patches, ops.concatenate([*embeddings, histograms], -1), name="embed")


def _build_verifier_head(grid_size: int) -> keras.Model:
    inputs = VerifierHeadInputs(
        keras.Input((grid_size + 2, grid_size + 2, MATCH_MAP_COUNT), name="maps"),
        keras.Input((MATCH_STATISTIC_COUNT,), name="measures"),
        keras.Input((_PROPOSAL_FEATURE_COUNT,), name="cues"),
    )
    maps = (inputs.match_maps - 0.5) * 4
    statistics = (inputs.match_statistics - 0.5) * 4
    global_features = ops.concatenate([statistics, inputs.proposal_features], -1)

    x = layers.Dense(_HEAD_FILTERS)(maps)
    x = x + layers.Dense(_HEAD_FILTERS)(global_features)[:, None, None]
    x = ops.image.resize(ops.relu(x), (MASK_SIZE, MASK_SIZE), antialias=grid_size + 2 > MASK_SIZE)
    for _ in range(2):
        x = x + layers.Conv2D(_HEAD_FILTERS, 3, padding="same", activation="relu")(x)
    mask_logits = layers.Dense(1)(x)
    box_features = ops.concatenate([layers.Dense(3)(x), ops.sigmoid(mask_logits) * 2], -1)
    box_features = layers.Dense(64, "relu")(layers.Flatten()(box_features))

    mask = ops.sigmoid(ops.stop_gradient(mask_logits))
    foreground = ops.image.resize(mask, maps.shape[1:3]) ** 2
    pooled_maps = ops.sum(maps * foreground, (1, 2)) / (ops.sum(foreground, (1, 2)) + 1e-3)
    class_features = ops.concatenate([pooled_maps, global_features], -1)
    class_features = ops.concatenate([class_features, layers.Dense(32, "tanh")(class_features)], -1)
    outputs = {
        name: layers.Dense(units, kernel_initializer="zeros", name=name, dtype="float32")(features)
        for name, units, features in (
            ("same", 1, class_features),
            ("fits", 1, box_features),
            ("shifts", 4, box_features),
        )
    }
    return keras.Model(inputs.to_model_inputs(), outputs | {"mask": mask_logits}, name="judge")
