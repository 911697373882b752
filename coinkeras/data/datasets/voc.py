"""Boxes in Pascal VOC's XML files: as published, and from CVAT, Roboflow and Label Studio."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import chain
from pathlib import Path

from coinkeras.data.datasets.dataset import Dataset
from coinkeras.data.datasets.paths import (
    SplitReaders,
    find_split_directories,
    index_images,
    list_files,
    resolve_reference,
)
from coinkeras.data.datasets.scenes import build_dataset
from coinkeras.data.datasets.xml_file import open_xml_file
from coinkeras.data.images import read_bytes, read_text
from coinkeras.data.labels import Label, LabeledScene, parse_name
from coinkeras.data.segmentation import compute_points_box, parse_points

_BOX_FIELDS = ("xmin", "ymin", "xmax", "ymax")


def find_voc_splits(root: Path) -> SplitReaders:
    """Recognize a Pascal VOC dataset.

    Args:
        root: The dataset directory.

    Returns:
        The readers of the lists in ImageSets/Main/, of the subdirectories that are named as
        splits, or of `root`. Empty if `root` has another layout.
    """
    readers: SplitReaders = {}
    for name, directory in find_split_directories(root).items():
        paths = chain(directory.glob("[!.]*.xml"), directory.glob("[Aa]nnotations/**/*.xml"))
        if any(b"<bndbox" in read_bytes(path) for path in paths):
            readers[name] = partial(_read_split, root, directory, None)
    # A list such as `car_val.txt` is for one class.
    split_paths = [x for x in sorted(root.glob("ImageSets/Main/*.txt")) if "_" not in x.stem]
    if readers and split_paths:
        return {path.stem: partial(_read_split, root, root, path) for path in split_paths}
    return readers


def _read_split(root: Path, directory: Path, split_path: Path | None) -> Dataset:
    if split_path:
        names = filter(None, map(str.strip, read_text(split_path).splitlines()))
        paths = [root / "Annotations" / f"{name}.xml" for name in names]
    else:
        paths = list_files(directory, ".xml")
    images = index_images(list_files(directory))
    image_directories = [directory / "JPEGImages", directory / "images", directory]
    scenes = [_read_scene(path, images, image_directories) for path in paths]
    unlisted_images = [] if split_path else images.values()
    files = [split_path, *paths] if split_path else paths
    return build_dataset(root, scenes, files, Counter(), unlisted_images)


def _read_scene(path: Path, images: dict[Path, Path], directories: Sequence[Path]) -> LabeledScene:
    with open_xml_file(path, "Pascal VOC") as document:
        labels = [
            Label(
                parse_name(element.findtext("name")),
                compute_points_box(
                    parse_points([element.findtext(f"bndbox/{x}", "") for x in _BOX_FIELDS])
                ),
                is_ignored=element.findtext("difficult", "").strip() == "1",
            )
            for element in document.iterfind("object")
        ]
        width, height = (
            int(float(document.findtext(f"size/{x}") or 0)) for x in ("width", "height")
        )
        image_path = images.get(path.with_suffix("")) or resolve_reference(
            document.findtext("filename", ""), directories
        )
    return LabeledScene(image_path, labels, (width, height) if width and height else None)
