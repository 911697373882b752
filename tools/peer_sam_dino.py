"""SAM 2.1-tiny with DINOv2-S as a detector. Runs in the environment of tests/oracles/torch.txt.

    python tools/peer_sam_dino.py TARGETS SCENE...

A 20×20 grid of points gives masks. Each is cropped, embedded at 224 px, and assigned to the target
whose five nearest views are most similar. TARGETS has a directory per target. Prints JSON in the
format of peer_sift.py.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import torch
from peer_sam2_video import REPOSITORY, preprocess_image
from PIL import Image
from torch.nn.functional import interpolate, normalize
from transformers import AutoModel, Sam2Model

GRID_SIZE = 20
CROP_SIZE = 224
BATCH_SIZE = 25
NEIGHBOR_COUNT = 5
MIN_PREDICTED_IOU = 0.7
DUPLICATE_IOU = 0.7
MIN_MASK_AREA = 30  # In pixels of SAM's 256×256 output.


def _generate_masks(sam: Sam2Model, image: np.ndarray) -> list[np.ndarray]:
    """Return the confident masks at the image's size, after non-maximum suppression."""
    input_size = sam.config.prompt_encoder_config.image_size
    embeddings = sam.get_image_embeddings(preprocess_image(image, input_size))
    coordinates = (torch.arange(GRID_SIZE) + 0.5) * input_size / GRID_SIZE
    candidates = []
    for points in torch.cartesian_prod(coordinates, coordinates).split(BATCH_SIZE):
        outputs = sam(image_embeddings=embeddings, input_points=points[None, :, None])
        pairs = zip(outputs.iou_scores.flatten(), outputs.pred_masks.flatten(0, 2) > 0, strict=True)
        candidates += [
            (iou, mask)
            for iou, mask in pairs
            if iou > MIN_PREDICTED_IOU and mask.sum() > MIN_MASK_AREA
        ]
    masks = torch.stack([mask for _, mask in sorted(candidates, key=lambda pair: -pair[0])])
    flat = masks[:, ::2, ::2].flatten(1).float()
    intersections, areas = flat @ flat.T, flat.sum(1)
    is_duplicate = intersections > DUPLICATE_IOU * (areas[:, None] + areas - intersections)
    kept_indices: list[int] = []
    for index in range(len(masks)):
        if not is_duplicate[index, kept_indices].any():
            kept_indices.append(index)
    return list(interpolate(masks[kept_indices][None].byte(), image.shape[:2])[0].numpy() > 0)


def _extract_foreground(image: np.ndarray, mask: np.ndarray) -> tuple[torch.Tensor, list[int]]:
    """Return the masked object on a black square, normalized, and its box (x, y, w, h)."""
    x, y, right, bottom = Image.fromarray(mask).getbbox()
    w, h = right - x, bottom - y
    margins = [((max(w, h) - n) // 2, (max(w, h) - n + 1) // 2) for n in (h, w)]
    crop = np.pad(image[y:bottom, x:right] * mask[y:bottom, x:right, None], [*margins, (0, 0)])
    return preprocess_image(crop, CROP_SIZE), [x, y, w, h]


@torch.inference_mode()
def main(targets: Path, *scenes: Path) -> None:
    start_time = time.perf_counter()
    sam = Sam2Model.from_pretrained(REPOSITORY).eval()
    dino = AutoModel.from_pretrained("facebook/dinov2-small").eval()

    def embed_crops(crops: list[torch.Tensor]) -> torch.Tensor:
        batches = torch.cat(crops).split(BATCH_SIZE)
        return normalize(torch.cat([dino(pixel_values=batch).pooler_output for batch in batches]))

    views = {}
    for directory in sorted(targets.iterdir()):
        images = [
            np.array(Image.open(path).convert("RGBA")) for path in sorted(directory.iterdir())
        ]
        views[directory.name] = embed_crops(
            [_extract_foreground(rgba[..., :3], rgba[..., 3] > 127)[0] for rgba in images]
        )
    report = {"setup_s": time.perf_counter() - start_time, "scene_s": [], "found": []}
    for path in scenes:
        start_time = time.perf_counter()
        image = np.array(Image.open(path).convert("RGB"))
        crops, boxes = zip(
            *(_extract_foreground(image, mask) for mask in _generate_masks(sam, image)), strict=True
        )
        embeddings = embed_crops(list(crops))
        similarities = [
            (embeddings @ v.T).topk(min(NEIGHBOR_COUNT, len(v))).values for v in views.values()
        ]
        scores, target_indices = torch.stack([values.mean(1) for values in similarities]).max(0)
        rows = zip(target_indices.tolist(), boxes, scores.tolist(), strict=True)
        report["found"].append(
            [[list(views)[target_index], box, score] for target_index, box, score in rows]
        )
        report["scene_s"].append(time.perf_counter() - start_time)
    print(json.dumps(report))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
