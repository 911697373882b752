"""Runs in the PyTorch environment: saves the reference backbones' features as .npz."""

import sys
import types
from unittest.mock import MagicMock

import numpy as np
import torch
from transformers import Dinov2Model

# timm imports torchvision, which these networks do not use and which not every torch build has.
for module in ("", ".ops", ".ops.misc", ".transforms", ".transforms.functional", ".datasets"):
    sys.modules[f"torchvision{module}"] = MagicMock(spec=None, __spec__=None, __path__=[])
sys.modules["torchvision.ops.misc"].FrozenBatchNorm2d = types.new_class("FrozenBatchNorm2d")

import timm  # noqa: E402
from safetensors import safe_open  # noqa: E402

LAYERS = {
    "mobilenetv3": ("mobilenetv3_large_100", "blocks.0 blocks.1 blocks.2 blocks.4 blocks.5"),
    "resnet18": ("resnet18", "act1 layer1 layer2 layer3 layer4"),
    "vgg16": ("vgg16", "features.8 features.15 features.22 features.29"),
}


def compute_timm_features(name, weights_path, image):
    architecture, layers = LAYERS[name]
    with torch.device("meta"):
        model = timm.create_model(architecture).eval()
    with safe_open(weights_path, "pt") as file:
        keys = [key for key in file.keys() if not key.startswith(("pre_logits", "head"))]  # noqa: SIM118
        model.load_state_dict({key: file.get_tensor(key) for key in keys}, False, assign=True)
    features = []
    for layer in layers.split():
        model.get_submodule(layer).register_forward_hook(
            lambda _, __, y: features.append(y.clone())
        )
    model.forward_features(image)
    return {f"{name}/s{2 << i}": y.permute(0, 2, 3, 1).numpy() for i, y in enumerate(features)}


def main(image_path, output_path, *weight_paths):
    image = torch.from_numpy(np.load(image_path)) / 255
    image = (image - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor([0.229, 0.224, 0.225])
    image = image.permute(0, 3, 1, 2)
    tokens = Dinov2Model.from_pretrained("facebook/dinov2-small")(image).last_hidden_state
    grid = [size // 14 for size in image.shape[2:]]
    features = {"dinov2_small/s14": tokens[:, 1:].reshape(len(image), *grid, -1).numpy()}
    for name, file in zip(LAYERS, weight_paths, strict=True):
        features |= compute_timm_features(name, file, image)
    np.savez(output_path, **features)


if __name__ == "__main__":
    with torch.no_grad():
        main(*sys.argv[1:])
