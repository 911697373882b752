"""YOLO datasets: Ultralytics's and Darknet's layouts, as labeling tools export them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from coinkeras.data.datasets.dataset import Dataset
from coinkeras.data.datasets.paths import (
    SplitReaders,
    find_split_directories,
    get_split_role,
    list_files,
    resolve_reference,
)
from coinkeras.data.datasets.scenes import SKIPPED_MISSING_IMAGE, build_dataset
from coinkeras.data.image_header import read_image_header
from coinkeras.data.images import read_text
from coinkeras.data.labels import LabeledScene, parse_name
from coinkeras.data.yolo import read_yolo_labels
from coinkeras.errors import InputError

_NAME_FILES = ("classes.txt", "obj.names", "_darknet.labels")


def find_yolo_splits(root: Path) -> SplitReaders:
    """Recognize a YOLO dataset.

    Args:
        root: The dataset directory.

    Returns:
        The readers of the splits that its YAML file lists or, without one, of the directories that
        are named as splits. Empty if `root` has another layout.
    """
    config_path = _find_config_file(root)
    config = _read_config(config_path) if config_path else {}
    is_one_split = not config and get_split_role(root.resolve().name) and _has_label_files(root)
    if is_one_split and (config_path := _find_config_file(root.resolve().parent)):
        return {"": partial(_read_split, root, [root], config_path, _read_config(config_path))}
    sources: dict[str, list[Path]] = {}
    for name, references in config.items():
        if references and (get_split_role(name) or name == "default"):
            references = references if isinstance(references, list) else [references]
            # Roboflow writes `../train/images` for a directory beside the YAML file.
            relative_references = [str(x).removeprefix("../") for x in references]
            directories = [root, resolve_reference(str(config.get("path") or "."), [root])]
            paths = [resolve_reference(x, directories) for x in relative_references]
            if any(map(Path.exists, paths)):
                sources[name] = paths
    # Ultralytics requires `val`, so a dataset without one repeats its `train`.
    if sources.get("val") == sources.get("train"):
        sources.pop("val", None)
    if not sources:
        if not (config or _has_label_files(root)):
            return {}
        sources = {name: [path] for name, path in _find_image_directories(root).items()}
    return {
        name: partial(_read_split, root, paths, config_path, config)
        for name, paths in sources.items()
    }


def _find_config_file(root: Path) -> Path | None:
    """Return the YAML file that has class names."""
    paths = [root / "data.yaml", *sorted(root.glob("[!.]*.y*ml"))]
    return next((x for x in paths if x.is_file() and b"names" in x.read_bytes()), None)


def _read_config(path: Path) -> dict[str, Any]:
    import yaml

    try:
        # Every scalar stays a string, so that names such as `no` and `007` are not converted.
        config = yaml.load(read_text(path), yaml.BaseLoader)
        names = config["names"]
        pairs = enumerate(names) if isinstance(names, list) else names.items()
        return config | {"names": {int(index): parse_name(name) for index, name in pairs}}
    except (
        yaml.YAMLError,
        RecursionError,
        ValueError,
        KeyError,
        TypeError,
        AttributeError,
    ) as error:
        raise InputError(
            f"{path} is not a YOLO dataset file. Write it as YAML with `names: [coin, card]`."
        ) from error


def _find_name_file(root: Path) -> Path | None:
    paths = (x for name in _NAME_FILES for x in (root / name, *sorted(root.glob(f"*/{name}"))))
    return next(filter(Path.is_file, paths), None)


def _has_label_files(root: Path) -> bool:
    directories = [root, *find_split_directories(root).values()]
    if any(any(x.glob("labels/**/*.txt")) for x in directories) or any(root.glob("obj_*_data/")):
        return True
    has_names = _find_name_file(root) is not None
    return has_names and any(path.with_suffix(".txt").is_file() for path in list_files(root))


def _find_image_directories(root: Path) -> dict[str, Path]:
    if darknet_directories := sorted(root.glob("obj_*_data/")):
        return {x.name.removeprefix("obj_").removesuffix("_data"): x for x in darknet_directories}
    return find_split_directories(root / "images" if (root / "images").is_dir() else root)


def _find_label_path(root: Path, image_path: Path) -> Path:
    """Return the text file beside an image or, for `images/X`, the one in `labels/X`."""
    path = image_path.with_suffix(".txt")
    if path.is_file():
        return path
    if "images" in path.parts[len(root.parts) :]:
        index = len(path.parts) - 1 - path.parts[::-1].index("images")
        return Path(*path.parts[:index], "labels", *path.parts[index + 1 :])
    return path.parent / "labels" / path.name


def _read_split(
    root: Path, sources: Sequence[Path], config_path: Path | None, config: Mapping[str, Any]
) -> Dataset:
    """Read the images of `sources`, each a directory or a text file that lists images."""
    names_path, class_names = config_path or _find_name_file(root), config.get("names")
    if names_path and not config_path:
        class_names = dict(enumerate(map(str.strip, read_text(names_path).rstrip().splitlines())))
    files = [names_path] if names_path else []
    image_paths, label_files = [], set[Path]()
    for source in sources:
        if source.is_dir():
            image_paths += list_files(source)
            image_directory = source / "images" if (source / "images").is_dir() else source
            label_directory = _find_label_path(root, image_directory / "name.jpg").parent
            label_files.update(list_files(label_directory, ".txt"))
        else:
            files.append(source)
            lines = filter(None, map(str.strip, read_text(source).splitlines()))
            image_paths += [resolve_reference(line, [source.parent, root]) for line in lines]
    scenes, skipped = [], Counter[str]()
    for path in dict.fromkeys(image_paths):
        scenes.append(scene := LabeledScene(path))  # Without a label file, it shows no object.
        if path.is_file() and (label_path := _find_label_path(root, path)).is_file():
            files.append(label_path)
            size = read_image_header(path).size
            scene.labels.extend(
                read_yolo_labels(label_path, size, class_names, "kpt_shape" in config)
            )
    skipped[SKIPPED_MISSING_IMAGE] = len(label_files - set(files))
    return build_dataset(root, scenes, files, skipped)
