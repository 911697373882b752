"""SAM 2.1-tiny as a video tracker. Runs in the environment of tests/oracles/torch.txt.

    python tools/peer_sam2_video.py FRAMES PROMPTS MASKS [INPUT_SIZE]

The frames are the PNGs in FRAMES, sorted by name. A PNG of the same name in PROMPTS is that frame's
mask prompt; the first frame needs one. INPUT_SIZE is the model's input size in pixels, 1024 by
default. Writes MASKS/NAME and prints JSON with the timings.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch.nn.functional import interpolate
from transformers import Sam2VideoConfig, Sam2VideoInferenceSession, Sam2VideoModel

REPOSITORY = "facebook/sam2.1-hiera-tiny"
MEAN, STD = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
OBJECT_ID = 1


def preprocess_image(image: np.ndarray, size: int) -> torch.Tensor:
    """Resize and normalize an image. The library's own processor would need torchvision.

    Args:
        image: RGB uint8 [H, W, 3].
        size: The output's edge length in pixels.

    Returns:
        float32 [1, 3, size, size].
    """
    return (_resize_to_square(image, size) / 255 - MEAN) / STD


def preprocess_mask(mask: np.ndarray, size: int) -> torch.Tensor:
    """Convert a bool `mask` [H, W] to a prompt, float32 [1, 1, size, size]."""
    return (_resize_to_square(mask[..., None], size) >= 0.5).float()


def _resize_to_square(pixels: np.ndarray, size: int) -> torch.Tensor:
    channels_first = torch.from_numpy(pixels).permute(2, 0, 1)[None].float()
    return interpolate(channels_first, (size, size), mode="bilinear", antialias=True)


def load_model(input_size: int) -> Sam2VideoModel:
    """Load the video model for images of `input_size` px."""
    config = Sam2VideoConfig.from_pretrained(REPOSITORY)
    feature_sizes = [[input_size // stride] * 2 for stride in (4, 8, 16)]
    config.image_size = config.prompt_encoder_config.image_size = input_size
    config.vision_config.backbone_feature_sizes = feature_sizes
    config.memory_attention_rope_feat_sizes = feature_sizes[-1]
    return Sam2VideoModel.from_pretrained(REPOSITORY, config=config).eval()


@torch.inference_mode()
def main(
    frame_directory: Path, prompt_directory: Path, mask_directory: Path, input_size: int = 1024
) -> None:
    start_time = time.perf_counter()
    model, session = load_model(input_size), Sam2VideoInferenceSession(dtype=torch.float32)
    report = {"setup_s": time.perf_counter() - start_time, "frame_s": []}
    mask_directory.mkdir(parents=True, exist_ok=True)
    for index, path in enumerate(sorted(frame_directory.glob("*.png"))):
        image = np.array(Image.open(path).convert("RGB"))
        start_time = time.perf_counter()
        if (prompt_directory / path.name).exists():
            prompt_mask = np.array(Image.open(prompt_directory / path.name)) > 0
            prompt = preprocess_mask(prompt_mask, input_size)
            session.add_mask_inputs(session.obj_id_to_idx(OBJECT_ID), index, prompt)
            session.obj_with_new_inputs = [OBJECT_ID]
        frame = preprocess_image(image, input_size)
        logits = model(inference_session=session, frame=frame).pred_masks
        mask = interpolate(logits, image.shape[:2], mode="bilinear")[0, 0] > 0
        report["frame_s"].append(time.perf_counter() - start_time)
        Image.fromarray(mask.numpy()).save(mask_directory / path.name)
    print(json.dumps(report))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:4]), *map(int, sys.argv[4:]))
