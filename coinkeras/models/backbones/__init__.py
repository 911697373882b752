"""Pretrained feature extractors behind one interface."""

import keras

from coinkeras.errors import InputError, format_suggestion
from coinkeras.models.backbones.dinov2 import build_dinov2_small_stages
from coinkeras.models.backbones.layers import Normalise
from coinkeras.models.backbones.mobilenetv3 import build_mobilenetv3_stages
from coinkeras.models.backbones.resnet import build_resnet18_stages
from coinkeras.models.backbones.vgg import build_vgg16_stages
from coinkeras.models.backbones.weight_reader import PretrainedWeightReader

BACKBONES = {
    "vgg16": build_vgg16_stages,
    "resnet18": build_resnet18_stages,
    "mobilenetv3": build_mobilenetv3_stages,
    "dinov2_small": build_dinov2_small_stages,
}


def build_backbone(name: str, pretrained: bool = True, max_stride: int = 32) -> keras.Model:
    """Build a feature extractor named "backbone".

    Batch normalization is folded into the convolutions, so the model behaves the same in training
    and in inference.

    Args:
        name: A key of `BACKBONES`.
        pretrained: Whether to load the published weights instead of initializing randomly.
        max_stride: The model ends at the first stage whose stride is at least this.

    Returns:
        A model from RGB in 0..255, [B, H, W, 3], to one feature map for each stride:
        {"s4": [B, H/4, W/4, C], ...}.
    """
    if name not in BACKBONES:
        raise InputError(f"There is no backbone {name!r}. {format_suggestion(name, BACKBONES)}")
    image = keras.Input((None, None, 3), name="image")
    reader = PretrainedWeightReader(name if pretrained else None)
    features = {}
    for stride, feature_map in BACKBONES[name](Normalise(name="normalise")(image), reader):
        features[f"s{stride}"] = feature_map
        if stride >= max_stride:
            break
    return keras.Model(image, features, name="backbone")
