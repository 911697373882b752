"""The Active Vision Dataset (AVD), with its authors' three splits of the rooms."""

from collections import Counter
from collections.abc import Collection
from functools import partial
from pathlib import Path

from coinkeras.common.storage.json_file import read_json
from coinkeras.data.datasets.dataset import Dataset
from coinkeras.data.datasets.paths import SplitReaders
from coinkeras.data.datasets.scenes import build_dataset
from coinkeras.data.images import read_text
from coinkeras.data.labels import Label, LabeledScene
from coinkeras.errors import InputError

BUCKET_IMAGE_AREA = 960 * 540
"""The image area at which TDID's size buckets are defined: half of AVD's resolution."""
_NAMES_FILE = "instance_id_map.txt"
_MAX_DIFFICULTY = 4  # Boxes with a higher difficulty are ignored.
# From the configurations AVD1 to AVD3 of TDID's authors. A split trains on the other rooms here.
_TEST_ROOMS = {
    "": {"Home_001_1", "Home_001_2", "Home_008_1"},
    "2": {"Home_003_1", "Home_003_2", "Office_001_1"},
    "3": {"Home_002_1", "Home_014_1", "Home_014_2"},
}
_SPLIT_ROOMS = {"Home_004_1", "Home_004_2", "Home_005_1", "Home_005_2", "Home_006_1"}.union(
    *_TEST_ROOMS.values()
)


def find_avd_splits(root: Path) -> SplitReaders:
    """Recognize AVD.

    Args:
        root: The dataset directory.

    Returns:
        The readers of `train`, `val` and `test` (the same rooms as `val`) for the first split,
        likewise `train2` to `test3`, and `all`, omitting those without a room in `root`. If `root`
        has none of the authors' rooms, it has no splits. Empty if it has another layout.
    """
    if not (root / _NAMES_FILE).is_file() and not any(root.glob("*/jpg_rgb/")):
        return {}
    rooms = _list_rooms(root)
    if not rooms & _SPLIT_ROOMS:
        return {"": partial(_read_rooms, root, rooms)}
    splits = {"all": rooms}
    for number, test_rooms in _TEST_ROOMS.items():
        splits[f"train{number}"] = rooms & _SPLIT_ROOMS - test_rooms
        splits[f"val{number}"] = splits[f"test{number}"] = rooms & test_rooms
    return {name: partial(_read_rooms, root, names) for name, names in splits.items() if names}


def _list_rooms(root: Path) -> set[str]:
    return {path.parent.name for path in root.glob("*/annotations.json")}


def _read_rooms(root: Path, rooms: Collection[str]) -> Dataset:
    lines = map(str.split, read_text(root / _NAMES_FILE).splitlines())
    names = {tokens[-1]: " ".join(tokens[:-1]) for tokens in lines if tokens}
    paths = [root / room / "annotations.json" for room in sorted(rooms)]
    scenes = []
    for path in paths:
        content = read_json(path, "Download it again.")
        try:
            for image_name, entry in content.items():
                labels = [
                    Label(
                        names[str(instance_id)],
                        (x0, y0, x1 - x0, y1 - y0),
                        difficulty > _MAX_DIFFICULTY,
                    )
                    for x0, y0, x1, y1, instance_id, difficulty in entry["bounding_boxes"]
                ]
                scenes.append(LabeledScene(path.parent / "jpg_rgb" / image_name, labels))
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(
                f"{path} does not match AVD's format or {_NAMES_FILE} ({error!r}). "
                "Download it again."
            ) from error
    skipped = Counter({"room that is not in the split": len(_list_rooms(root)) - len(rooms)})
    return build_dataset(root, scenes, [root / _NAMES_FILE, *paths], skipped)
