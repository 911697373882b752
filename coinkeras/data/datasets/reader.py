"""The reader of every dataset that `train` and `evaluate` take. It recognizes the layout."""

from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path

from coinkeras.data.datasets.avd import find_avd_splits
from coinkeras.data.datasets.coco import find_coco_splits
from coinkeras.data.datasets.cvat import find_cvat_splits
from coinkeras.data.datasets.dataset import Dataset
from coinkeras.data.datasets.davis import find_davis_splits
from coinkeras.data.datasets.labelme import find_labelme_splits
from coinkeras.data.datasets.mask_directory import find_mask_splits
from coinkeras.data.datasets.paths import SplitReaders, get_split_role
from coinkeras.data.datasets.scenes import SKIPPED_MISSING_IMAGE
from coinkeras.data.datasets.voc import find_voc_splits
from coinkeras.data.datasets.yolo import find_yolo_splits
from coinkeras.errors import InputError

LAYOUTS: dict[str, Callable[[Path], SplitReaders]] = {
    "davis": find_davis_splits,
    "avd": find_avd_splits,
    "coco": find_coco_splits,
    "masks": find_mask_splits,
    "cvat": find_cvat_splits,
    "yolo": find_yolo_splits,
    "voc": find_voc_splits,
    "labelme": find_labelme_splits,
}
"""The layouts, in order of priority."""


def find_layout(root: Path) -> str | None:
    """Recognize a dataset's layout without reading its labels.

    Args:
        root: The directory.

    Returns:
        A key of `LAYOUTS`, or None if `root` is not a dataset.
    """
    return next((name for name, find_splits in LAYOUTS.items() if find_splits(root)), None)


def read_dataset(root: Path | str, split: str = "train", layout: str | None = None) -> Dataset:
    """Read one split of a dataset. Images are checked but not decoded.

    Args:
        root: The dataset directory.
        split: The split. `train` and `val` also select names such as `Train`, `valid` and
            `val2017`, or the only split there is. A dataset without splits is read completely.
        layout: The preferred key of `LAYOUTS`, for a directory that has labels in several.

    Returns:
        A dataset with at least one label.
    """
    root = Path(root)
    if not root.is_dir():
        raise InputError(f"data.root={root} is not a directory. Set it to the dataset directory.")
    if not (layout and LAYOUTS[layout](root)):
        layout = find_layout(root)
    if layout is None:
        raise InputError(f"{root} is not a dataset. {_format_layout_remedy(root)}")
    readers = LAYOUTS[layout](root)
    name = _select_split(readers, split, is_benchmark=layout == "davis")
    if name is None:
        raise InputError(
            f"{root} has no split {split!r}. Set data.split to one of: {', '.join(readers)}."
        )
    dataset = replace(readers[name](), layout=layout, split=name)
    if not dataset.tracks and not any(scene.labels for scene in dataset.scenes):
        has_missing_images = dataset.skipped[SKIPPED_MISSING_IMAGE] > 0
        remedy = "Export it with its images." if has_missing_images else "Check data.root."
        raise dataset.create_empty_error("no image with a label", remedy)
    return dataset


def find_complementary_split(dataset: Dataset, role: str) -> str | None:
    """Find the training or validation split that complements a split.

    Args:
        dataset: The split that was read.
        role: `train` or `val`.

    Returns:
        The name of another split with that role, or None.
    """
    names = [name for name in LAYOUTS[dataset.layout](dataset.root) if name != dataset.split]
    return next((name for name in sorted(names, key=len) if get_split_role(name) == role), None)


def _select_split(names: Collection[str], split: str, is_benchmark: bool) -> str | None:
    """Match `split` with a name. In a benchmark, no other split can substitute for it."""
    if split in names or "" in names:
        return split if split in names else ""
    role = get_split_role(split)
    for name in names:
        # `val2014` selects only itself, but `val` also selects it.
        if name.casefold() == split.casefold() or (
            split.isalpha() and role and get_split_role(name) == role
        ):
            return name
    if is_benchmark or len(names) > 1 or split not in ("train", "val"):
        return None
    (name,) = names
    is_held_out = get_split_role(name) in ("val", "test")
    return None if split == "train" and is_held_out else name


def _format_layout_remedy(root: Path) -> str:
    if archive := next(root.glob("*.zip"), None):
        return f"Extract {archive.name}, and set data.root to the extracted directory."
    if child := next((x for x in sorted(root.glob("[!.]*/")) if find_layout(x)), None):
        return f"Did you mean data.root={child}?"
    return (
        "It needs images/ and masks/, or images with labels in one of the formats COCO, YOLO, "
        "LabelMe, CVAT, Pascal VOC, DAVIS and AVD. Export it as COCO, with its images."
    )
