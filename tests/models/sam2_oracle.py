"""Runs in the PyTorch environment: saves the outputs of transformers' SAM 2.1-tiny as .npz."""

import sys

import numpy as np
import torch
from transformers import (
    Sam2Config,
    Sam2Model,
    Sam2VideoConfig,
    Sam2VideoInferenceSession,
    Sam2VideoModel,
)

REPOSITORY = "facebook/sam2.1-hiera-tiny"
MEAN, STD = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])


def load_model(model_class, config_class, image_size):
    config = config_class.from_pretrained(REPOSITORY)
    config.image_size = config.prompt_encoder_config.image_size = image_size
    config.memory_attention_rope_feat_sizes = [image_size // 16] * 2
    config.vision_config.backbone_config.window_size_per_stage[2:] = (
        image_size // 32,
        image_size // 64,
    )
    config.vision_config.backbone_feature_sizes = [[image_size // s] * 2 for s in (4, 8, 16)]
    config.mask_decoder_config.dynamic_multimask_via_stability = False
    return model_class.from_pretrained(REPOSITORY, config=config).eval()


def normalize_images(images):
    return ((images / 255 - MEAN) / STD).permute(0, 3, 1, 2)


def track_video(frames, mask):
    model = load_model(Sam2VideoModel, Sam2VideoConfig, frames.shape[1])
    get_pointers = model._get_object_pointers

    def get_pointers_with_oldest_prompt(*args, **kwargs):
        ages, pointers, max_count = get_pointers(*args, **kwargs)
        return [max_count - 1, *ages[1:]], pointers, max_count

    model._get_object_pointers = get_pointers_with_oldest_prompt
    session = Sam2VideoInferenceSession(dtype=torch.float32)
    session.add_mask_inputs(session.obj_id_to_idx(1), 0, mask[None, None])
    session.obj_with_new_inputs = [1]
    results = [model(session, frame=frame[None]) for frame in normalize_images(frames)][1:]
    return {
        "video/logits": torch.cat([result.pred_masks[0] for result in results]),
        "video/object_logits": torch.cat([result.object_score_logits for result in results]),
    }


@torch.inference_mode()
def main(input_path, output_path):
    inputs = {name: torch.from_numpy(array) for name, array in np.load(input_path).items()}
    model = load_model(Sam2Model, Sam2Config, inputs["image"].shape[1])
    features = model.get_image_embeddings(normalize_images(inputs["image"]))
    outputs = {f"stride{4 << i}": level.permute(0, 2, 3, 1) for i, level in enumerate(features)}
    outputs["stride16"] = outputs["stride16"] - model.no_memory_embedding
    outputs |= track_video(inputs["frames"], inputs["mask"])
    points = {"input_points": inputs["points"][:, None], "input_labels": inputs["labels"][:, None]}
    box = {"input_boxes": inputs["corners"].reshape(-1, 1, 4)}
    for name, prompt in {"points": points, "box": box, "both": points | box}.items():
        results = [
            model(image_embeddings=features, multimask_output=is_multimask, **prompt)
            for is_multimask in (False, True)
        ]
        outputs[f"{name}/logits"] = torch.cat([result.pred_masks[:, 0] for result in results], 1)
        outputs[f"{name}/ious"] = torch.cat([result.iou_scores[:, 0] for result in results], 1)
    np.savez(output_path, **{name: tensor.numpy() for name, tensor in outputs.items()})


if __name__ == "__main__":
    main(*sys.argv[1:])
