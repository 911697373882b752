"""Let SAM 2.1-tiny label further objects in a DAVIS training split, for the segmenter's recipe.

    python tools/label_training_videos.py DATA/DAVIS DATA/train/davis2017 --output DATA/train/sam

Runs in the environment of tests/oracles/torch.txt, and needs a GPU to finish in minutes. Each
video is cut into shots. A grid of points proposes objects on a shot's first frame, and the video
model tracks them. The output has the layout of DAVIS 2017, and its masks are model-labelled.
"""

import argparse
import shutil
from pathlib import Path

import numpy as np
import torch
from peer_sam2_video import REPOSITORY, load_model, preprocess_image, preprocess_mask
from PIL import Image
from torch.nn.functional import interpolate
from transformers import Sam2Model, Sam2VideoInferenceSession, Sam2VideoModel

SHOT_LENGTH, MAX_OBJECT_COUNT, GRID_SIZE = 10, 10, 16
IMAGE_SIZE, VIDEO_SIZE = 1024, 768  # The input sizes of the two models, in px.
MIN_PREDICTED_IOU, MIN_STABILITY, MAX_OVERLAP = 0.8, 0.9, 0.1
MIN_AREA, MAX_AREA = 0.003, 0.2  # As fractions of the frame.
MAX_AREA_RATIO = 1.7  # Between consecutive frames. A larger one is taken for a tracking error.


def propose_objects(model: Sam2Model, image: np.ndarray) -> list[np.ndarray]:
    """Return disjoint bool masks [H, W] that do not touch the border of the RGB `image`."""
    axis = (torch.arange(GRID_SIZE) + 0.5) * IMAGE_SIZE / GRID_SIZE
    points = torch.cartesian_prod(axis, axis)[None, :, None].to(model.device)
    outputs = model(preprocess_image(image, IMAGE_SIZE).to(model.device), input_points=points)
    logits, ious = outputs.pred_masks[0].flatten(0, 1).float(), outputs.iou_scores.flatten()
    stability = (logits > 1).sum((1, 2)) / ((logits > -1).sum((1, 2)) + 1)
    areas = (logits > 0).float().mean((1, 2))
    is_inside = (logits[:, [0, -1]].amax((1, 2)) < 0) & (logits[..., [0, -1]].amax((1, 2)) < 0)
    is_valid = (ious > MIN_PREDICTED_IOU) & (stability > MIN_STABILITY) & is_inside
    is_valid &= (areas > MIN_AREA) & (areas < MAX_AREA)
    # A random order selects parts in some shots and whole objects in others.
    candidates = logits[is_valid][torch.randperm(int(is_valid.sum()))]
    masks, is_taken = [], np.zeros(image.shape[:2], bool)
    for candidate in candidates:
        mask = interpolate(candidate[None, None], image.shape[:2], mode="bilinear")[0, 0] > 0
        mask = mask.cpu().numpy()
        if len(masks) < MAX_OBJECT_COUNT and is_taken[mask].mean() < MAX_OVERLAP:
            masks.append(mask)
            is_taken |= mask
    return masks


def track_objects(
    model: Sam2VideoModel, images: list[np.ndarray], masks: list[np.ndarray]
) -> np.ndarray:
    """Return uint8 labels [T, H, W] of those `masks` whose area changes smoothly in `images`."""
    session = Sam2VideoInferenceSession(
        inference_device=model.device, inference_state_device=model.device, dtype=torch.float32
    )
    for label, mask in enumerate(masks, 1):
        session.add_mask_inputs(session.obj_id_to_idx(label), 0, preprocess_mask(mask, VIDEO_SIZE))
    session.obj_with_new_inputs = list(range(1, len(masks) + 1))
    frames = []
    for image in images:
        frame = preprocess_image(image, VIDEO_SIZE).to(model.device)
        logits = model(inference_session=session, frame=frame).pred_masks.float()
        best, indices = interpolate(logits, image.shape[:2], mode="bilinear")[:, 0].max(0)
        frames.append(torch.where(best > 0, indices + 1, 0).byte().cpu().numpy())
    labels = np.stack(frames)
    areas = np.array([np.bincount(x.ravel(), minlength=len(masks) + 1) for x in labels]) + 1
    is_smooth = np.abs(np.diff(np.log(areas), axis=0)).max(0) < np.log(MAX_AREA_RATIO)
    return labels * is_smooth[labels]


def list_shots(root: Path) -> dict[str, list[Path]]:
    """Return by name the frames of each shot in the training split of the DAVIS `root`."""
    tokens = next(root.glob("ImageSets/*/train.txt")).read_text().split()
    shots = {}
    for name in dict.fromkeys(Path(token).parent.name or token for token in tokens):
        paths = sorted((root / "JPEGImages/480p" / name).glob("*.jpg"))
        for start in range(0, len(paths) - SHOT_LENGTH + 1, SHOT_LENGTH):
            shots[f"{name}-{start:03d}"] = paths[start : start + SHOT_LENGTH]
    return shots


def write_shot(output: Path, name: str, paths: list[Path], labels: np.ndarray) -> None:
    """Add the frames `paths` and their `labels` to the training split in `output`."""
    images, masks = (output / kind / "480p" / name for kind in ("JPEGImages", "Annotations"))
    for directory in (images, masks, output / "ImageSets/2017"):
        directory.mkdir(parents=True, exist_ok=True)
    for path, frame_labels in zip(paths, labels, strict=True):
        shutil.copyfile(path, images / path.name)
        Image.fromarray(frame_labels).save(masks / f"{path.stem}.png")
    with (output / "ImageSets/2017/train.txt").open("a") as split_file:
        print(name, file=split_file)


@torch.inference_mode()
def main() -> None:
    """Label the shots that the command line selects."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("roots", type=Path, nargs="+")
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--shard", type=int, nargs=2, default=(0, 1), metavar=("INDEX", "COUNT"))
    options = parser.parse_args()
    torch.manual_seed(0)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    image_model = Sam2Model.from_pretrained(REPOSITORY).eval().to(device)
    video_model = load_model(VIDEO_SIZE).to(device)
    shots = [shot for root in options.roots for shot in list_shots(root).items()]
    for name, paths in shots[options.shard[0] :: options.shard[1]]:
        images = [np.array(Image.open(path).convert("RGB")) for path in paths]
        with torch.autocast(device, torch.bfloat16, enabled=device == "cuda"):
            if not (masks := propose_objects(image_model, images[0])):
                continue
            labels = track_objects(video_model, images, masks)
        if labels[0].any():
            write_shot(options.output, name, paths, labels)
        print(name, len(np.unique(labels[0])) - 1, "of", len(masks), "objects", flush=True)


if __name__ == "__main__":
    main()
