"""A fake session that follows blobs in the colors of `media.render_labels`, for exact job tests.

`python -m tests.fake_tracker ARGUMENTS` runs the command line with it.
"""

import math
import sys
import time
from typing import ClassVar

import cv2
import numpy as np

from coinkeras.cli.main import main
from coinkeras.jobs import device, track_setup
from coinkeras.tracking.presets import resolve_tracker_config
from coinkeras.tracking.result import TrackResult


def create_result(mask, confidence=0.9):
    label, box = int(mask.max(initial=0)), cv2.boundingRect(mask)
    p_obverse, (x, y, w, h) = (0.5, 0.99, 0.01)[label], box
    homography = np.float32([[w, 0, x], [0, h, y], [0, 0, 1]])
    return TrackResult(
        mask=mask,
        visible=label > 0,
        side=(None, "obverse", "reverse")[label],
        box=box,
        p_obverse=p_obverse,
        p_appearance=p_obverse,
        p_shape=0.5,
        p_flip=0.5,
        evidence=float(np.log(p_obverse / (1 - p_obverse))),
        tilt_deg=10.0,
        tilt_outline_deg=12.0,
        tilt_texture_deg=8.0,
        p_network=0.5,
        i5=-1e-12,
        i10=0.0,
        confidence=confidence * bool(label),
        corners=np.float32([[x, y], [x + w, y], [x + w, y + h], [x, y + h]]) if label else None,
        homography=homography if label and TrackingSession.has_homography else None,
    )


def compute_center(box):
    return box[0] + box[2] / 2, box[1] + box[3] / 2


class TrackingSession:
    """An object's state is its last center. It takes the nearest free blob, however far that is."""

    instances: ClassVar[list] = []
    step_delay_s = 0.0
    has_homography = False  # Composing rectified images would be most of a test's time.

    @classmethod
    def from_preset(cls, preset, *, textures=(), **overrides):
        session = cls()
        session.config, session.textures = resolve_tracker_config(preset, **overrides), textures
        session.annotations, session.centers = {}, {}
        session.frames = []  # The mask box of each stepped object, with None at each reset.
        cls.instances.append(session)
        return session

    @property
    def names(self):
        return tuple(self.annotations)

    def add_annotations(self, name, obverse, reverse=()):
        self.obverse, self.reverse = obverse, reverse
        self.annotations[name], self.centers[name] = [*obverse, *reverse], (0, 0)

    def add_prompt(self, name, frame, *, absent):
        return create_result(np.zeros(frame.shape[:2], np.uint8))

    def get_state(self, name):
        return self.centers[name]

    def set_state(self, name, state):
        self.centers[name] = state

    def reset_state(self, name, box=None):
        self.centers[name] = compute_center(box) if box else (0, 0)
        self.frames.append(None)

    def step(self, frame, names, occupied=None):
        time.sleep(self.step_delay_s)
        redness = frame[..., 0].astype(int) - frame[..., 2]
        is_blob = (np.abs(redness) > 95) & (True if occupied is None else ~occupied)
        count, labels, _, centers = cv2.connectedComponentsWithStats(is_blob.astype(np.uint8))
        for name in names:
            for annotation in self.annotations[name]:
                if np.array_equal(annotation.image, frame):
                    self.centers[name] = locate_annotation(annotation)
        pairs = [(name, blob) for name in names for blob in range(1, count)]
        blobs = {}
        for name, blob in sorted(pairs, key=lambda x: math.dist(self.centers[x[0]], centers[x[1]])):
            if name not in blobs and blob not in blobs.values():
                blobs[name], self.centers[name] = blob, centers[blob]
        masks = {name: labels == blobs.get(name, -1) for name in names}
        results = {
            name: create_result(mask * np.uint8(1 if redness[mask].sum() > 0 else 2))
            for name, mask in masks.items()
        }
        self.frames += [result.box for result in results.values()]
        return results


def locate_annotation(annotation):
    if annotation.mask is not None:
        return compute_center(cv2.boundingRect(annotation.mask.astype(np.uint8)))
    if annotation.box:
        return compute_center(annotation.box)
    return np.mean(annotation.points or annotation.corners, 0)


if __name__ == "__main__":
    TrackingSession.step_delay_s = 0.02
    device.list_gpu_names = list  # Avoids the import of TensorFlow.
    track_setup.segment_sparse_prompts = dict
    sys.modules["coinkeras.tracking.session"] = sys.modules[__name__]
    sys.exit(main())
