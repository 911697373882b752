"""Clips with ground truth, for scoring a tracker."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter

from coinkeras.common.storage.json_file import read_json
from coinkeras.data.datasets.clip import Clip
from coinkeras.data.datasets.ctr import find_ctr_clips
from coinkeras.data.datasets.davis import DavisSequence, read_davis_sequences, read_object_labels
from coinkeras.data.datasets.frame_clips import read_frame_clips
from coinkeras.data.datasets.object_track import IGNORE, SIDELESS
from coinkeras.data.datasets.real_clips import read_real_clip
from coinkeras.data.labels import SIDES, normalize_name
from coinkeras.data.masks import read_labels
from coinkeras.data.prompts import FrameIndex
from coinkeras.data.prompts_file import PROMPTS_FILE
from coinkeras.data.track_results import format_mask_name, read_rows
from coinkeras.errors import InputError, format_suggestion

EDGE_ON_DEG = 80  # Frames with at least this tilt are not scored.
TRUTH_COLUMNS = ("frame", "visible", "side", "tilt_deg")


def read_clips(
    dataset: str,
    root: Path,
    split: str,
    names: Sequence[str] = (),
    skipped: Counter[str] | None = None,
) -> dict[str, Clip]:
    """Read the clips of a tracking benchmark.

    Args:
        dataset: The layout: `flips`, `real`, `davis`, `ctr` or `frames`.
        root: The dataset directory.
        split: The split of `davis` and `frames`. Other layouts ignore it.
        names: The videos to read, or empty for all.
        skipped: Receives the number of unused items, by reason.

    Returns:
        The clips by video name. A video with several objects has a clip `VIDEO/OBJECT` for each.
    """
    skipped = Counter() if skipped is None else skipped
    readers: Mapping[str, Callable[[], Clip | dict[str, Clip]]]
    if dataset == "davis":
        sequences = read_davis_sequences(root, split, skipped)
        readers = {name: partial(_create_davis_clips, x) for name, x in sequences.items()}
    elif dataset == "frames":
        readers = read_frame_clips(root, split, skipped)
    elif dataset == "ctr":
        readers = find_ctr_clips(root)
    else:
        file_name, read_clip = (
            (PROMPTS_FILE, read_real_clip)
            if dataset == "real"
            else ("annotated.json", read_flip_clip)
        )
        directories = sorted(root.glob("[!.]*/"))
        readers = {x.name: partial(read_clip, x) for x in directories if (x / file_name).exists()}
        skipped[f"directory without {file_name}"] += len(directories) - len(readers)
    if not readers:
        raise InputError(f"{root} contains no clips in the {dataset} layout. Check data.root.")
    for name in names:
        if name not in readers:
            raise InputError(f"{root} has no clip {name!r}. {format_suggestion(name, readers)}")
    clips: dict[str, Clip] = {}
    for name in names or readers:
        objects = {"": result} if isinstance(result := readers[name](), Clip) else result
        clips |= {f"{name}/{key}" if len(objects) > 1 else name: x for key, x in objects.items()}
    return clips


def _create_davis_clips(sequence: DavisSequence) -> dict[str, Clip]:
    """Return a clip per object. The first mask is its prompt, and the last is not scored."""

    def read_region(object_id: int, label: int, index: int) -> np.ndarray:
        return read_object_labels(sequence.files[index][1], object_id) == label

    first_index, *other_indices = sequence.files
    return {
        str(object_id): Clip(
            video=sequence.frame_directory,
            read_mask=partial(read_region, object_id, SIDELESS),
            read_void=None if object_id == IGNORE else partial(read_region, object_id, IGNORE),
            prompt_frames={"obverse": first_index},
            scored_frames=other_indices[:-1],
            truth_paths=[sequence.files[first_index][1].parent],
        )
        for object_id in sequence.object_ids
    }


def read_flip_clip(directory: Path) -> Clip:
    """Read a clip in the `flips` layout.

    Args:
        directory: Contains video.mp4, masks/, truth.csv and annotated.json.

    Returns:
        The clip. Frames with a tilt of `EDGE_ON_DEG` or more are not scored.
    """
    prompts_path, truth_path = directory / "annotated.json", directory / "truth.csv"
    remedy = 'Write it as {"obverse": 0}.'
    content = read_json(prompts_path, remedy)
    try:
        frames = {normalize_name(key): value for key, value in content.items()}
        prompt_frames = {
            side: TypeAdapter(FrameIndex).validate_python(frames[side])
            for side in SIDES
            if side in frames or side == SIDES[0]
        }
    except (ValueError, KeyError, AttributeError) as error:
        raise InputError(f"{prompts_path} cannot be read. {remedy}") from error
    rows = [
        _parse_truth_row(truth_path, index, row)
        for index, row in enumerate(read_rows(truth_path, TRUTH_COLUMNS))
    ]
    if not rows:
        raise InputError(f"{truth_path} has no rows. Give it one for each frame.")
    sides = {index: side for index, (side, _) in enumerate(rows)}
    tilts = {index: tilt for index, (_, tilt) in enumerate(rows)}
    scored_frames = [index for index, tilt in tilts.items() if tilt < EDGE_ON_DEG]
    return Clip(
        video=directory / "video.mp4",
        read_mask=lambda index: read_labels(directory / format_mask_name(index)) > 0,
        prompt_frames=prompt_frames,
        scored_frames=scored_frames,
        side_scored_frames=scored_frames,
        has_flips=True,
        sides=sides,
        tilts=tilts,
        truth_paths=[directory / "masks", truth_path, prompts_path],
    )


def _parse_truth_row(path: Path, index: int, row: Mapping[str, str]) -> tuple[str | None, float]:
    """Return the side (None if not visible) and the tilt in degrees of frame `index`."""
    frame, visible, side, tilt = (row[column].strip().lower() for column in TRUTH_COLUMNS)
    with suppress(ValueError):
        is_visible = float(visible) == 1 and side in SIDES
        if float(frame) == index and 0 <= float(tilt) <= 90 and (is_visible or not float(visible)):
            return side if is_visible else None, float(tilt)
    raise InputError(
        f"{path} has the row {frame},{visible},{side},{tilt}. "
        f"Write it like {index},1,obverse,12.5, with a tilt from 0 to 90."
    )
