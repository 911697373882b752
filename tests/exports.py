"""One small dataset, written in the layouts that labeling tools export."""

import json

import cv2
import numpy as np
from PIL import Image

SIZE = (80, 60)
NAMES = ("coin", "Twix Bar")
# The instances of each image, as (category, polygon). Two have the same category.
SCENES = {
    "a": [("coin", [(8, 6), (36, 10), (20, 40)]), ("coin", [(44, 30), (76, 30), (60, 56)])],
    "b": [("Twix Bar", [(10, 20), (60, 12), (70, 40), (20, 50)])],
}


def write_file(path, content):
    """Write text, or any other value as JSON."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
    return path


def draw_polygon(polygon):
    """Return bool [60, 80]: the pixels whose centers are inside."""
    contour = np.float32(polygon)
    rows = [[(x + 0.5, y + 0.5) for x in range(SIZE[0])] for y in range(SIZE[1])]
    return np.array([[cv2.pointPolygonTest(contour, xy, False) >= 0 for xy in row] for row in rows])


def get_box(polygon):
    return [*np.min(polygon, axis=0).tolist(), *np.ptp(polygon, axis=0).tolist()]


def write_images(directory, names=SCENES):
    directory.mkdir(parents=True, exist_ok=True)
    for name in names:
        Image.new("RGB", SIZE, "gray").save(directory / f"{name}.jpg")


def create_coco(prefix="", **annotation_fields):
    instances = [(index, *x) for index, scene in enumerate(SCENES.values()) for x in scene]
    return {
        "categories": [{"id": index, "name": name} for index, name in enumerate(NAMES)],
        "images": [
            {"id": index, "file_name": f"{prefix}{name}.jpg", "width": SIZE[0], "height": SIZE[1]}
            for index, name in enumerate(SCENES)
        ],
        "annotations": [
            {"id": index, "image_id": image_id, "category_id": NAMES.index(name)}
            | {"bbox": get_box(polygon), "segmentation": [np.ravel(polygon).tolist()], "iscrowd": 0}
            | annotation_fields
            for index, (image_id, name, polygon) in enumerate(instances)
        ],
    }


def write_coco(root, annotation_name="instances.json", image_directory="images", content=None):
    write_images(root / image_directory)
    return write_file(root / annotation_name, content or create_coco())


def write_yolo_labels(directory, has_polygons=True):
    for stem, scene in SCENES.items():
        lines = []
        for name, polygon in scene:
            x, y, w, h = get_box(polygon)
            points = polygon if has_polygons else [(x + w / 2, y + h / 2), (w, h)]
            lines.append(" ".join(map(str, [NAMES.index(name), *np.divide(points, SIZE).flat])))
        write_file(directory / f"{stem}.txt", "\r\n".join(lines))


def create_labelme(shapes, image_path=""):
    return {
        "shapes": shapes,
        "imagePath": image_path,
        "imageWidth": SIZE[0],
        "imageHeight": SIZE[1],
    }


def write_labelme_files(directory, prefix=""):
    for stem, scene in SCENES.items():
        shapes = [{"label": name, "points": polygon, "group_id": None} for name, polygon in scene]
        write_file(directory / f"{stem}.json", create_labelme(shapes, f"{prefix}{stem}.jpg"))


def write_voc_files(directory):
    for stem, scene in SCENES.items():
        objects = ""
        for name, polygon in scene:
            (x0, y0), (x1, y1) = np.min(polygon, axis=0), np.max(polygon, axis=0)
            box = f"<xmin>{x0}</xmin><xmax>{x1}</xmax><ymin>{y0}</ymin><ymax>{y1}</ymax>"
            objects += f"<object><name>{name}</name><bndbox>{box}</bndbox></object>"
        header = f"<filename>{stem}.jpg</filename><size><width>80</width><height>60</height></size>"
        write_file(directory / f"{stem}.xml", f"<annotation>{header}{objects}</annotation>")


def write_published_coco(root):
    write_coco(root, "annotations/instances_train2017.json", "train2017")
    write_file(root / "annotations/instances_val2017.json", "")
    write_file(root / "annotations/captions_train2017.json", "")


def write_cvat_coco(root):
    write_coco(root, "annotations/instances_default.json", "images/default")


def write_roboflow_coco(root):
    for split in ("train", "valid"):
        write_coco(root, f"{split}/_annotations.coco.json", split)


def write_label_studio_coco(root):
    write_coco(root, "result.json", content=create_coco("..\\..\\label-studio\\media\\upload\\1\\"))


def write_ultralytics_yolo(root):
    write_images(root / "images/train")
    write_yolo_labels(root / "labels/train")
    config = (
        "path: /home/someone/coins\ntrain: images/train\nval:\nnames:\n  0: coin\n  1: Twix Bar"
    )
    write_file(root / "coins.yaml", config)


def write_cvat_ultralytics_yolo(root):
    write_images(root / "images/Train")
    write_yolo_labels(root / "labels/Train")
    write_file(root / "Train.txt", "data/images/Train/a.jpg\ndata/images/Train/b.jpg\n")
    write_file(root / "data.yaml", "Train: Train.txt\npath: .\nnames:\n  0: coin\n  1: Twix Bar")


def write_roboflow_yolo(root):
    for split in ("train", "valid"):
        write_images(root / split / "images")
        write_yolo_labels(root / split / "labels")
    splits = "train: ../train/images\nval: ../valid/images\ntest: ../test/images\n"
    write_file(root / "data.yaml", f"{splits}nc: 2\nnames: ['coin', 'Twix Bar']")


def write_label_studio_yolo(root):
    write_images(root / "images")
    write_yolo_labels(root / "labels")
    write_file(root / "classes.txt", "\ufeffcoin\nTwix Bar\n")


def write_cvat_darknet_boxes(root):
    write_images(root / "obj_train_data")
    write_yolo_labels(root / "obj_train_data", has_polygons=False)
    write_file(root / "obj.names", "coin\nTwix Bar\n")


def write_labelimg_boxes(root):
    write_images(root)
    write_yolo_labels(root, has_polygons=False)
    write_file(root / "classes.txt", "coin\nTwix Bar\n")


def write_flat_labelme(root):
    write_images(root)
    write_labelme_files(root, prefix="renamed-")


def write_separate_labelme(root):
    write_images(root / "train/images")
    write_labelme_files(root / "train/labels", prefix="..\\images\\")


def write_cvat_xml(root):
    write_images(root / "images")
    images = ""
    for stem, scene in SCENES.items():
        shapes = "".join(
            f'<polygon label="{name}" points="{";".join(f"{x},{y}" for x, y in polygon)}"/>'
            for name, polygon in scene
        )
        images += f'<image name="{stem}.jpg" width="80" height="60">{shapes}</image>'
    write_file(root / "annotations.xml", f"<annotations><meta/>{images}</annotations>")


def write_cvat_voc_boxes(root):
    write_images(root / "JPEGImages")
    write_voc_files(root / "Annotations")
    write_file(root / "ImageSets/Main/default.txt", "a\nb\n")


def write_roboflow_voc_boxes(root):
    write_images(root / "train")
    write_voc_files(root / "train")


EXPORT_WRITERS = [
    *(write_coco, write_published_coco, write_cvat_coco),
    *(write_roboflow_coco, write_label_studio_coco),
    *(write_ultralytics_yolo, write_cvat_ultralytics_yolo, write_roboflow_yolo),
    *(write_label_studio_yolo, write_cvat_darknet_boxes, write_labelimg_boxes),
    *(write_flat_labelme, write_separate_labelme, write_cvat_xml),
    *(write_cvat_voc_boxes, write_roboflow_voc_boxes),
]
