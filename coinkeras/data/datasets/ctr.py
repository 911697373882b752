"""The CTR layout: images/NAME/ and segmentations/NAME/, paired by file stem."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from coinkeras.data.datasets.clip import Clip, create_labeled_clip
from coinkeras.data.images import list_images
from coinkeras.data.labels import SIDES
from coinkeras.data.masks import read_labels, read_regions
from coinkeras.errors import InputError


def find_ctr_clips(root: Path) -> dict[str, Callable[[], Clip]]:
    """List the clips of a dataset in the CTR layout.

    Each side has its own mask value or color; the first to appear in a clip is its obverse.

    Args:
        root: The dataset directory.

    Returns:
        By name, the function that reads the clip. It raises `InputError` if no clip of the dataset
        has two values, because binary masks give no side.
    """
    names = [path.name for path in sorted(root.glob("segmentations/[!.]*/"))]
    read_clip = cache(partial(_read_clip, root))

    def read_checked_clip(name: str) -> Clip:
        if not any("reverse" in read_clip(x).prompt_frames for x in (name, *names)):
            raise InputError(
                f"The masks in {root / 'segmentations'} are binary, so they give no side. "
                "Give each side its own value."
            )
        return read_clip(name)

    return {name: partial(read_checked_clip, name) for name in names}


def _read_clip(root: Path, name: str) -> Clip:
    video = root / "images" / name
    indices = {path.stem: index for index, path in enumerate(list_images(video))}
    mask_paths, region_names = {}, {}
    for path in list_images(root / "segmentations" / name):
        if path.stem not in indices:
            raise InputError(f"{path} has no frame of that name in {video}. Add it or remove it.")
        regions = read_regions(path)
        mask_paths[indices[path.stem]] = path
        region_names[indices[path.stem]] = max(
            regions, key=lambda key: regions[key].sum(), default=None
        )
    side_region_names = list(dict.fromkeys(filter(None, region_names.values())))
    if not 1 <= len(side_region_names) <= len(SIDES):
        raise InputError(
            f"The masks of {name} use {len(side_region_names)} values. Give each side one value."
        )
    side_by_region_name: dict[str | None, str] = dict(zip(side_region_names, SIDES, strict=False))
    return create_labeled_clip(
        video,
        lambda index: read_labels(mask_paths[index]) > 0,
        {
            index: side_by_region_name.get(region_name)
            for index, region_name in region_names.items()
        },
        list(mask_paths.values()),
    )
