"""Synthetic product labels, scenes and datasets for the detection tests."""

import json

import cv2
import numpy as np
from PIL import Image

# The background color and the text color of each label.
LABEL_COLORS = {
    "cola": ((200, 30, 30), (255, 255, 255)),
    "mint": ((30, 160, 80), (250, 240, 90)),
    "milk": ((40, 70, 200), (240, 240, 255)),
}


def draw_product(name):
    """Draw the label of `name`: uint8 [80, 120, 3] RGB."""
    background_color, text_color = LABEL_COLORS[name]
    label = np.full((80, 120, 3), background_color, np.uint8)
    cv2.putText(label, name.upper(), (10, 42), 0, 1.2, text_color, 3)
    cv2.circle(label, (20 + 40 * list(LABEL_COLORS).index(name), 63), 11, text_color, -1)
    return cv2.rectangle(label, (2, 2), (117, 77), text_color, 2)


def draw_scene(instances, size=(256, 192)):
    """Draw an RGB image of `size` (width, height) with each (name, (x, y, w, h)) of `instances`."""
    noise = np.random.default_rng(0).integers(110, 150, (6, 8, 1)) + np.array([20, 8, 0])
    image = cv2.resize(noise.astype(np.uint8), size)
    for name, (x, y, w, h) in instances:
        image[y : y + h, x : x + w] = cv2.resize(
            draw_product(name), (w, h), interpolation=cv2.INTER_AREA
        )
    return image


def write_detection_dataset(root, scenes, layout="coco"):
    """Write a dataset with the targets cola and mint. `scenes` lists each scene's instances."""
    names = ["cola", "mint"]
    image_directory = root / ("scenes" if layout == "coco" else "Home_1/jpg_rgb")
    image_directory.mkdir(parents=True)
    for name in names:
        (root / "targets" / name).mkdir(parents=True)
        Image.fromarray(draw_product(name)).save(root / "targets" / name / "front.png")
    for index, instances in enumerate(scenes):
        Image.fromarray(draw_scene(instances)).save(image_directory / f"{index}.jpg", quality=95)
    annotations = [
        {"image_id": index, "category_id": names.index(name), "bbox": box}
        for index, instances in enumerate(scenes)
        for name, box in instances
        if name in names
    ]
    if layout == "coco":
        content = {
            "images": [{"id": i, "file_name": f"{i}.jpg"} for i in range(len(scenes))],
            "categories": [{"id": i, "name": name} for i, name in enumerate(names)],
            "annotations": annotations,
        }
        (root / "instances.json").write_text(json.dumps(content))
    else:
        content = {f"{i}.jpg": {"bounding_boxes": []} for i in range(len(scenes))}
        for annotation in annotations:
            x, y, w, h = annotation["bbox"]
            row = [x, y, x + w, y + h, annotation["category_id"] + 1, 1]
            content[f"{annotation['image_id']}.jpg"]["bounding_boxes"].append(row)
        (root / "Home_1/annotations.json").write_text(json.dumps(content))
        (root / "instance_id_map.txt").write_text("background 0\ncola 1\nmint 2\n")
    return root


def compute_box_iou(a, b):
    """Compute the intersection over union of the boxes `a` and `b`, each (x, y, w, h)."""
    w, h = (max(0, min(a[i] + a[i + 2], b[i] + b[i + 2]) - max(a[i], b[i])) for i in (0, 1))
    return w * h / (a[2] * a[3] + b[2] * b[3] - w * h)
