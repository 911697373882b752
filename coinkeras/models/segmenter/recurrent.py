"""The recurrent segmenter: the fast segmenter's modules, with a quality head.

It trains unrolled over its own predictions (see `unrolled`), together with its backbone.
"""

import keras

from coinkeras.models.backbones import build_backbone
from coinkeras.models.segmenter.fast_modules import build_decoder, build_embedder

# The stride and the channel count of each decoder input that depends on the object.
_HINT_SHAPES = {
    "coarse_scores": (8, 2),
    "fine_scores": (4, 2),
    "prior": (4, 1),
    "propagated_mask": (8, 1),
}


def build_recurrent_segmenter(
    size: int = 224,
    pretrained: bool = True,
    width: float = 1.25,
    residual_blocks: int = 2,
) -> keras.Model:
    """Build the network for one crop.

    Args:
        size: The edge length of a crop in px, a multiple of 32.
        pretrained: Whether the backbone starts from its published weights.
        width: The multiplier of the decoder's channel counts at strides 8 to 32.
        residual_blocks: The number of additional residual blocks at stride 16.

    Returns:
        A model from "image" [B, size, size, 3] (RGB in 0..255) and the outputs of
        `step.compute_hints` to logits: "mask" at stride 2, "coarse_mask" at stride 8 and
        "quality" [B, 2] (confidence and IoU). Its layers "backbone", "embedder" and "decoder" are
        models that accept crops of any size.
    """
    image = keras.Input((size, size, 3), name="image")
    hints = {
        name: keras.Input((size // stride, size // stride, channel_count), name=name)
        for name, (stride, channel_count) in _HINT_SHAPES.items()
    }
    features = build_backbone("mobilenetv3", pretrained)(image) | {"image": image}
    features = build_embedder(features, has_side_head=True)(features)
    inputs = hints | {name: features[name] for name in ("skip4", "skip8", "skip16", "fine")}
    outputs = build_decoder(inputs, width, residual_blocks, has_quality_head=True)(inputs)
    return keras.Model(hints | {"image": image}, outputs, name="recurrent_segmenter")


def get_backbone(model: keras.Model) -> keras.Model:
    """Return the MobileNetV3 of a segmenter.

    Args:
        model: From `build_recurrent_segmenter`.

    Returns:
        The nested model.
    """
    return model.get_layer("backbone")
