"""CVAT's own export formats, "CVAT for images 1.1" and "CVAT for video 1.1"."""

from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from coinkeras.data.datasets.dataset import Dataset
from coinkeras.data.datasets.paths import SplitReaders, index_images, list_files, resolve_reference
from coinkeras.data.datasets.scenes import build_dataset
from coinkeras.data.datasets.xml_file import open_xml_file
from coinkeras.data.image_file import check_pixel_count
from coinkeras.data.image_header import read_image_header
from coinkeras.data.labels import Label, LabeledScene, merge_grouped_labels, parse_name
from coinkeras.data.segmentation import (
    compute_points_box,
    compute_segmentation_box,
    encode_mask,
    get_box_corners,
    parse_points,
    rotate_points,
)

_ANNOTATION_FILE = "annotations.xml"
_ELLIPSE_ANGLES = np.linspace(0, 2 * np.pi, 128, endpoint=False)


def find_cvat_splits(root: Path) -> SplitReaders:
    """Recognize a CVAT export.

    Args:
        root: The dataset directory.

    Returns:
        The readers of the subsets in annotations.xml. Empty if `root` has another layout.
    """
    if not (path := root / _ANNOTATION_FILE).is_file():
        return {}
    with open_xml_file(path, "CVAT") as document:
        names = [x.get("subset", "") for x in document if x.tag in ("image", "track")] or [""]
    return {name: partial(_read_subset, root, name) for name in names}


def _read_subset(root: Path, subset: str) -> Dataset:
    path, image_directory = root / _ANNOTATION_FILE, root / "images" / subset
    if not image_directory.is_dir():  # Only a project's export has a directory per subset.
        image_directory = root / "images"
    directories = [image_directory, root / "images", root]
    images = index_images(list_files(image_directory))
    scenes, frame_shapes = [], dict[int, list[tuple[Element, Element]]]()
    with open_xml_file(path, "CVAT") as document:
        for element in (x for x in document if x.get("subset", "") == subset):
            if element.tag == "image":
                name = element.attrib["name"]  # A video's frame has no suffix.
                image_path = images.get(image_directory / name) or resolve_reference(
                    name, directories
                )
                size = int(element.attrib["width"]), int(element.attrib["height"])
                check_pixel_count(image_path, *size)
                labels = [_parse_shape(shape, shape, size) for shape in element]
                scenes.append(LabeledScene(image_path, merge_grouped_labels(labels, size), size))
            elif element.tag == "track":
                for shape in (x for x in element if x.get("outside") != "1"):
                    frame_shapes.setdefault(int(shape.attrib["frame"]), []).append((shape, element))
        for index, shapes in sorted(frame_shapes.items()):
            stem = image_directory / f"frame_{index:06d}"
            scenes.append(scene := LabeledScene(images.get(stem, stem)))
            if stem in images:
                size = read_image_header(scene.path).size
                scene.labels.extend(
                    replace(_parse_shape(shape, track, size), track_id=track.get("id"))
                    for shape, track in shapes
                )
    return build_dataset(root, scenes, [path], Counter(), images.values())


def _parse_shape(shape: Element, owner: Element, size: tuple[int, int]) -> Label:
    """Convert a shape whose label is on `owner`. A point, line or tag gets a box of size 0."""

    def get_numbers(*names: str) -> np.ndarray:
        return parse_points([shape.attrib[name] for name in names])

    label = Label(
        parse_name(owner.get("label")),
        (0, 0, 0, 0),
        instance_id=owner.get("group_id"),
        side_attribute=shape.findtext("attribute[@name='side']", ""),
    )
    angle_deg = float(shape.get("rotation", 0))
    match shape.tag:
        case "box":
            corners = get_box_corners(compute_points_box(get_numbers("xtl", "ytl", "xbr", "ybr")))
            return replace(label, box=compute_points_box(rotate_points(corners, angle_deg)))
        case "polygon":
            points = parse_points(shape.attrib["points"].replace(";", ",").split(","))
            segmentation = [points.ravel().tolist()] if len(points) >= 3 else None
        case "ellipse":
            center, radii = get_numbers("cx", "cy", "rx", "ry")
            points = center + radii * np.stack(
                [np.cos(_ELLIPSE_ANGLES), np.sin(_ELLIPSE_ANGLES)], 1
            )
            segmentation = [rotate_points(points, angle_deg).ravel().tolist()]
        case "mask":
            run_lengths = encode_mask(_decode_mask(shape, size))
            return replace(
                label, box=compute_segmentation_box(run_lengths), segmentation=run_lengths
            )
        case _:
            segmentation = None
    if not segmentation:
        return label
    return replace(label, box=compute_segmentation_box(segmentation), segmentation=segmentation)


def _decode_mask(shape: Element, size: tuple[int, int]) -> np.ndarray:
    """Return bool [H, W]. The run lengths are row-major in the mask's box, background first."""
    left, top, width, height = (int(shape.attrib[x]) for x in ("left", "top", "width", "height"))
    counts = [int(count) for count in shape.attrib["rle"].split(",")]
    if (
        sum(counts) != width * height
        or width * height > 4 * size[0] * size[1]
        or min(left, top) < 0
    ):
        raise ValueError("the run lengths of a mask do not match its box")
    patch = np.repeat(np.arange(len(counts)) % 2 == 1, counts).reshape(height, width)
    mask = np.zeros(size[::-1], bool)
    region = mask[top : top + height, left : left + width]
    region[:] = patch[: region.shape[0], : region.shape[1]]
    return mask
