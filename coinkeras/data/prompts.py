"""Prompts as users state them: as entries of prompts.json, or as the options of a side."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, BeforeValidator, Field, FiniteFloat, model_validator

from coinkeras.errors import InputError

MAX_PROMPTS = 64


def _reject_bool(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("A number is expected")
    return value


def _normalize_side(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _validate_path(value: object) -> object:
    if isinstance(value, str) and (not value or "\0" in value):
        raise ValueError("A path is expected")
    return value


# Plain aliases, because the command line's schema inspects them with `typing.get_origin`.
FrameIndex = Annotated[int, Field(ge=0, le=10**9), BeforeValidator(_reject_bool)]
_Coordinate = Annotated[FiniteFloat, BeforeValidator(_reject_bool)]
Point = tuple[_Coordinate, _Coordinate]
Box = tuple[_Coordinate, _Coordinate, _Coordinate, _Coordinate]
_FilePath = Annotated[Path, BeforeValidator(_validate_path)]
Side = Annotated[Literal["obverse", "reverse"], BeforeValidator(_normalize_side)]


class Prompt(BaseModel, frozen=True, extra="forbid", coerce_numbers_to_str=True):
    """An entry of prompts.json. Each field's description completes an error message.

    Attributes:
        frame: The prompted frame of the video; or else
        image: a separate image. It needs no region if it has transparency or a uniform background.
        side: The side that shows.
        mask: The object's mask.
        object: Selects from a mask file that has several objects.
        box: The object's box.
        points: Pixels on the object.
        negative_points: Pixels that are not on it.
        corners: The corners of the side.
        absent: Whether the object is not in the frame.
    """

    frame: FrameIndex | None = Field(None, description="a frame index, counted from 0")
    image: _FilePath | None = Field(None, description="the path of an image")
    side: Side = Field("obverse", description='"obverse" or "reverse"')
    mask: _FilePath | None = Field(None, description="the path of a mask image or a LabelMe file")
    object: str | None = Field(None, description="a value, color or label in the mask")
    box: Box | None = Field(None, description="[x, y, width, height] in pixels")
    points: tuple[Point, ...] = Field((), description="[[x, y], ...] in pixels")
    negative_points: tuple[Point, ...] = Field((), description="[[x, y], ...] in pixels")
    corners: tuple[Point, Point, Point, Point] | None = Field(
        None, description="four [x, y] in pixels, clockwise from the top left"
    )
    absent: bool = Field(False, description="true or false")

    def get_paths(self) -> dict[str, Path]:
        """Return the files that the prompt names, by field name."""
        return {key: path for key, path in (("image", self.image), ("mask", self.mask)) if path}

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        has_region = bool(self.mask or self.box or self.points or self.corners)
        if (self.frame is None) == (self.image is None):
            raise ValueError('Give either its "frame", counted from 0, or a separate "image".')
        if self.absent and (has_region or self.image):
            raise ValueError('"absent" takes a "frame" only. Remove the other keys.')
        if not (has_region or self.absent or self.image):
            raise ValueError('Add "box", "mask", "points", "corners" or "absent".')
        if self.mask and (self.box or self.points):
            raise ValueError('A "mask" takes no "box" or "points". Keep one of them.')
        if self.negative_points and not (self.box or self.points):
            raise ValueError('"negative_points" needs "points" or a "box".')
        if self.object is not None and not self.mask:
            raise ValueError('"object" selects from a "mask". Add one, or remove "object".')
        return self


@dataclass(frozen=True)
class PromptConfig:
    """One side's prompts. Each option takes one value or a list; items correspond by index.

    Attributes:
        mask: An image with the object in one color, or a LabelMe file.
        box: [x,y,w,h] in pixels.
        points: [[x,y],...] on the object. Together they are one prompt, with or without a box.
        negative_points: [[x,y],...] that are not on the object.
        corners: Four [x,y], clockwise from the side's top left. They are one prompt.
        image: A separate image: with a mask or box, transparency or a uniform background.
        frame: The zero-based frame index of the mask or box; null is frame 0.
        object: The value, color or label to select from a mask with several objects.
    """

    mask: tuple[Path, ...] = ()
    box: tuple[Box, ...] = ()
    points: tuple[Point, ...] = ()
    negative_points: tuple[Point, ...] = ()
    corners: tuple[Point, ...] = ()
    image: tuple[Path, ...] = ()
    frame: tuple[FrameIndex, ...] = ()
    object: str | None = None

    def __len__(self) -> int:
        return max(
            len(self.mask), len(self.box), len(self.image), bool(self.points or self.corners)
        )

    def create_prompts(self, side: str) -> list[Prompt]:
        """Convert the options to prompts, or raise `InputError` if they are inconsistent.

        Args:
            side: "obverse" or "reverse", the options' prefix.

        Returns:
            One prompt for each mask, box or image.
        """
        self._validate(side)
        frames = () if self.image else self.frame or (0,)
        lists = {"mask": self.mask, "box": self.box, "image": self.image, "frame": frames}
        shared = {
            "side": side,
            "points": self.points,
            "negative_points": self.negative_points,
            "corners": self.corners or None,
            "object": self.object if self.mask else None,
        }
        return [
            Prompt.model_validate(shared | {k: items[index] for k, items in lists.items() if items})
            for index in range(len(self))
        ]

    def _validate(self, side: str) -> None:
        if self.mask and self.box:
            raise InputError(f"Both {side}.mask and {side}.box are given. Keep one of them.")
        has_several = len(self) > 1 or len(self.frame) > 1
        if self.points or self.negative_points:
            if self.mask or has_several:
                raise InputError(
                    f"{side}.points and {side}.negative_points belong to one frame or image. "
                    "Combine them with one box at most, and with no mask."
                )
            if not (self.points or self.box):
                raise InputError(f"{side}.negative_points needs {side}.points or {side}.box.")
        if self.corners and (len(self.corners) != 4 or has_several):
            raise InputError(
                f"{side}.corners takes the four corners on one frame or image, as "
                "[[x,y],[x,y],[x,y],[x,y]]. For several frames use prompts=FILE.json."
            )
        if self.image and self.frame:
            raise InputError(f"{side}.image is not a frame of the video. Remove {side}.frame.")
        if not len(self) and (side == "obverse" or self.frame):
            raise InputError(
                f"The {side} has no prompt. "
                f"Add {side}.mask=PNG, {side}.box=[x,y,w,h], {side}.points=[[x,y]] "
                f"or {side}.image=IMAGE."
            )
        if len(self) > MAX_PROMPTS:
            raise InputError(f"The {side} has {len(self)} prompts. Keep at most {MAX_PROMPTS}.")
        regions, sources = self.mask or self.box, self.image or self.frame or (0,)
        if regions and len(regions) != len(sources):
            option = "image" if self.image else "frame"
            raise InputError(
                f"The {side} has {len(regions)} masks or boxes for {len(sources)} {option}s. "
                f"List one {option} for each, as in {side}.{option}=[a,b]. "
                "For several objects use prompts=FILE.json."
            )
