"""The Python interface for several objects, with prompts at any time."""

from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np

from coinkeras.common.config.tracker import TrackerConfig
from coinkeras.common.keras_settings import isolate_from_keras_settings
from coinkeras.data.annotation import MAX_OBJECTS, Annotation
from coinkeras.data.images import convert_to_rgb
from coinkeras.data.masks import SIDES, check_mask_size
from coinkeras.errors import InputError
from coinkeras.tracking.annotations import Prompts, validate_annotations
from coinkeras.tracking.builder import ObjectModel, create_prompts, enroll_prompts, load_graph
from coinkeras.tracking.graph import TrackerGraph
from coinkeras.tracking.joint_step import create_track, step_tracks
from coinkeras.tracking.presets import resolve_tracker_config
from coinkeras.tracking.result import TrackResult
from coinkeras.tracking.tracked_object import ObjectState, TrackedObject, compute_frame_checksum

type Points = Sequence[Sequence[float]]


@isolate_from_keras_settings
class TrackingSession:
    """Tracks up to `MAX_OBJECTS` named objects through one video. No pixel belongs to two of them.

    A prompted frame is recognized by its pixels whenever it is stepped, so a session has no frame
    indices and can run in either direction. Use it from one thread at a time.

    Args:
        config: the tracker's options.
        textures: see `from_preset`.
        graph: the step, if it is not that of `config.checkpoint`.

    Attributes:
        config: as above.
        graph: the step that all objects share; None if each has its own fine-tuned weights.
    """

    def __init__(
        self,
        config: TrackerConfig,
        textures: Sequence[np.ndarray] = (),
        graph: TrackerGraph | None = None,
    ) -> None:
        self.config, self._textures = config, textures
        self.graph = graph or load_graph(config)
        self._objects: dict[str, TrackedObject] = {}

    @classmethod
    def from_preset(
        cls, preset: str = "fast", *, textures: Sequence[np.ndarray] = (), **overrides: Any
    ) -> Self:
        """Load a preset.

        Args:
            preset: "fast", "accurate", "thesis", or the directory of a training run.
            textures: RGB images for `single_side="fake"`; by default the prompted images. They are
                also the backgrounds of a prompt that is not a frame, so pass some frames.
            **overrides: fields of `TrackerConfig`.

        Returns:
            A session without objects.
        """
        return cls(resolve_tracker_config(preset, **overrides), textures)

    @property
    def names(self) -> tuple[str, ...]:
        """The objects' names, in the order in which they were added."""
        return tuple(self._objects)

    def add_prompt(
        self,
        name: str,
        frame: np.ndarray,
        *,
        side: str = "obverse",
        mask: np.ndarray | None = None,
        box: tuple[float, float, float, float] | None = None,
        points: Points = (),
        negative_points: Points = (),
        corners: Points | None = None,
        absent: bool = False,
    ) -> TrackResult:
        """Add an object or correct one, and restart its track on `frame`.

        The next `step` may take this frame or the following one.

        Args:
            name: a new name adds an object, whose first prompt must show the obverse.
            frame: uint8 [H, W, 3], RGB.
            side: "obverse" or "reverse".
            mask: see `Annotation`, as for the remaining arguments.
            box: (x, y, w, h) in pixels.
            points: (x, y) pixels on the object.
            negative_points: (x, y) pixels that are not on it.
            corners: of the visible side, clockwise from its top left.
            absent: whether the object is not in `frame`. What is tracked there is a distractor.

        Returns:
            The object's result on `frame`.
        """
        if side not in SIDES:
            raise InputError(f"side={side!r} is unknown. Pass 'obverse' or 'reverse'.")
        annotation = Annotation(frame, mask, box, True, points, negative_points, corners, absent)
        self.add_annotations(name, **{side: annotation})
        if not absent:
            self.reset_state(name)
        result = self.step(frame, [name])[name]
        for other_name, other in self._objects.items():
            if other_name != name and (layer := other.track.layer):
                other.track = other.track._replace(layer=layer.subtract_mask(result.mask > 0))
        return result

    def add_annotations(
        self, name: str, obverse: Prompts | None = None, reverse: Prompts | None = None
    ) -> None:
        """Enroll prompts of any frames in advance. An existing object's track does not move.

        Args:
            name: a new name adds an object, which needs a prompt of the obverse.
            obverse: an (image, mask) pair, an `Annotation`, or a list of them.
            reverse: the same.
        """
        sides = validate_annotations(obverse, "obverse"), validate_annotations(reverse, "reverse")
        visible = [[x for x in annotations if not x.absent] for annotations in sides]
        tracked = self._objects.get(name)
        if not tracked and not visible[0]:
            raise InputError(
                f"The obverse of {name!r} has no prompt. Give it an image with a mask or a box."
            )
        if not tracked and len(self._objects) >= MAX_OBJECTS:
            raise InputError(
                f"{name!r} exceeds the limit of {MAX_OBJECTS} objects. Remove another one first."
            )
        if prompts := create_prompts(visible[0], visible[1], self._textures):
            previous_model = tracked.track.model if tracked else None
            model = enroll_prompts(previous_model, prompts, self.graph, self.config)
            tracked = self._objects.setdefault(name, TrackedObject(create_track(model)))
            tracked.track = tracked.track._replace(model=model)
        absent_frames = self._objects[name].absent_frames
        for annotation in (*sides[0], *sides[1]):
            if annotation.absent:
                absent_frames.setdefault(compute_frame_checksum(annotation.image), None)
            elif absent_frames:
                absent_frames.pop(compute_frame_checksum(annotation.image), None)

    def step(
        self,
        frame: np.ndarray,
        names: Iterable[str] | None = None,
        occupied: np.ndarray | None = None,
    ) -> dict[str, TrackResult]:
        """Track the objects in the next frame.

        Args:
            frame: uint8 [H, W, 3], RGB.
            names: the objects to track; by default all. The others keep their states.
            occupied: [H, W], non-zero on pixels that belong to none of them, unless prompted.

        Returns:
            Each object's result, which depends on this frame and the earlier ones only.
        """
        frame = convert_to_rgb(frame, "The frame")
        objects = {
            name: self._get_object(name) for name in (self.names if names is None else names)
        }
        if occupied is not None:
            occupied = check_mask_size(np.asarray(occupied) != 0, "occupied", frame, "the frame")
        results, present, excluded_masks = {}, {}, []
        has_absent_frames = any(tracked.absent_frames for tracked in objects.values())
        checksum = compute_frame_checksum(frame) if has_absent_frames else -1
        for name, tracked in objects.items():
            if checksum in tracked.absent_frames:
                results[name] = tracked.step_absent_frame(frame, checksum)
                continue
            masks = [x for x in (tracked.step_distractor(frame), occupied) if x is not None]
            excluded_masks.append(np.any(masks, 0) if masks else None)
            present[name] = tracked
        stepped = step_tracks(frame, [x.track for x in present.values()], excluded_masks)
        for name, (result, track) in zip(present, stepped, strict=True):
            results[name], present[name].track = result, track
        return {name: results[name] for name in objects}

    def copy(self) -> Self:
        """Return an independent session with the same objects and states. It is cheap."""
        session = copy(self)
        session._objects = {
            name: replace(tracked, absent_frames=tracked.absent_frames.copy())
            for name, tracked in self._objects.items()
        }
        return session

    def remove_object(self, name: str) -> None:
        """Stop tracking the object `name`, and discard its prompts."""
        self._get_object(name)
        del self._objects[name]

    def get_model(self, name: str) -> ObjectModel:
        """Return the graph and the template of the object `name`."""
        return self._get_object(name).track.model

    def get_state(self, name: str) -> ObjectState:
        """Return a snapshot of the track of the object `name`. Later prompts leave it valid."""
        tracked = self._get_object(name)
        return ObjectState(tracked.track, tracked.distractor)

    def set_state(self, name: str, state: ObjectState) -> None:
        """Restore the track of the object `name` to `state`, from `get_state`."""
        tracked = self._get_object(name)
        tracked.track = state.track._replace(model=tracked.track.model)
        tracked.distractor = state.distractor

    def reset_state(self, name: str, box: Sequence[float] | None = None) -> None:
        """Reset an object's track to before the first frame. Its prompts stay enrolled.

        Args:
            name: the object's.
            box: (x, y, w, h) in pixels, where to expect it; None searches the whole frame.
        """
        self.set_state(name, ObjectState(create_track(self.get_model(name), box), None))

    def _get_object(self, name: str) -> TrackedObject:
        if name not in self._objects:
            raise InputError(f"There is no object {name!r}. The objects are {list(self.names)}.")
        return self._objects[name]
