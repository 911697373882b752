"""Clips of camera footage: box prompts, masks on some frames, and side labels."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, NonNegativeInt, ValidationError

from coinkeras.data.datasets.clip import Clip
from coinkeras.data.images import list_images
from coinkeras.data.masks import SIDES, read_labels
from coinkeras.data.prompts import Prompt, Side
from coinkeras.data.prompts_file import PROMPTS_FILE, read_prompts_file
from coinkeras.data.track_results import read_rows
from coinkeras.errors import InputError

_SIDE_COLUMNS = ("frame", "side", "scored")


def _parse_number(value: object) -> object:
    """Convert text such as `1.0` or `1E+00` to a float, and return any other value unchanged."""
    if isinstance(value, str):
        with suppress(ValueError):
            return float(value)
    return value


type _Numeric[T] = Annotated[T, BeforeValidator(_parse_number)]


class _SideRow(BaseModel):
    frame: _Numeric[NonNegativeInt]
    side: Side
    scored: _Numeric[bool]


def read_real_clip(directory: Path) -> Clip:
    """Read a clip in the `real` layout.

    Args:
        directory: Contains video.mp4, prompts.json, masks/ and, if the sides are known, sides.csv.

    Returns:
        The clip. Its masks are scored on the frames that have a file in masks/.
    """
    prompts = _read_box_prompts(directory / PROMPTS_FILE)
    mask_paths = _list_mask_paths(directory / "masks")
    sides_path = directory / "sides.csv"
    sides, scored_frames = _read_sides(sides_path) if sides_path.exists() else ({}, [])
    return Clip(
        video=directory / "video.mp4",
        read_mask=lambda index: read_labels(mask_paths[index]) > 0,
        prompt_frames={prompt.side: prompt.frame or 0 for prompt in prompts},
        prompt_boxes={prompt.side: prompt.box for prompt in prompts if prompt.box},
        scored_frames=sorted(mask_paths),
        sides=sides,
        side_scored_frames=scored_frames,
        has_flips=bool(sides),
        truth_paths=[directory / "masks", directory / PROMPTS_FILE, sides_path],
    )


def _read_box_prompts(path: Path) -> list[Prompt]:
    objects = read_prompts_file(path)
    prompts = [prompt for object_prompts in objects.values() for prompt in object_prompts]
    sides = sorted(prompt.side for prompt in prompts)
    if (
        len(objects) != 1
        or sides not in (list(SIDES[:1]), list(SIDES))
        or not all(x.box and not x.image for x in prompts)
    ):
        raise InputError(
            f"{path} has the objects {list(objects)} with prompts for the sides {sides}. "
            "Give one object, with one obverse box and at most one reverse box. "
            'A prompt without "side" is of the obverse.'
        )
    return prompts


def _list_mask_paths(directory: Path) -> dict[int, Path]:
    paths: dict[int, Path] = {}
    for path in list_images(directory):
        if not path.stem.isdecimal():
            raise InputError(f"{path} is not named by a frame index. Name it like 00012.png.")
        index = int(path.stem)
        if index in paths:
            raise InputError(f"{paths[index]} and {path} are both frame {index}. Remove one.")
        paths[index] = path
    return paths


def _read_sides(path: Path) -> tuple[dict[int, str | None], list[int]]:
    """Return the side of each frame, and the frames whose side is scored."""
    rows = [
        _parse_side_row(path, index, cells)
        for index, cells in enumerate(read_rows(path, _SIDE_COLUMNS))
    ]
    if not rows:
        raise InputError(f"{path} has no rows. Add one for each frame, or remove the file.")
    return {row.frame: row.side for row in rows}, [row.frame for row in rows if row.scored]


def _parse_side_row(path: Path, index: int, cells: Mapping[str, str]) -> _SideRow:
    values = {column: cells[column].strip() for column in _SIDE_COLUMNS}
    description = f"{path} has the row {repr(','.join(values.values()))[1:-1]}"
    try:
        row = _SideRow.model_validate(values)
    except ValidationError as error:
        raise InputError(
            f"{description}, with an invalid value in the column {error.errors()[0]['loc'][0]}. "
            f"Write it like {index},obverse,1 or {index},reverse,0."
        ) from error
    if row.frame != index:
        raise InputError(
            f"{description} where frame {index} is expected. List every frame in order, from 0."
        )
    return row
