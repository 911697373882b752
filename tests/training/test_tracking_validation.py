"""What the tracker's recipes take from side labels, and the J that validates them."""

from types import SimpleNamespace

import numpy as np
import pytest

from coinkeras.augmentation.episodes.sampler import EpisodeSampler
from coinkeras.augmentation.sequences import sources
from coinkeras.augmentation.sequences.sampler import SequenceSampler
from coinkeras.data.datasets.object_track import SIDELESS, ObjectTrack
from coinkeras.jobs.recipes import tracking_validation
from tests.media import SIDE_COLORS, draw_disc_labels, render_labels


def create_track(sides, name="coin", is_ordered=False, is_labeled=True):
    def create_reader(index, side):
        labels = draw_disc_labels(index, side)
        return lambda: (
            render_labels(labels),
            labels if is_labeled else labels.clip(0, 1) * SIDELESS,
        )

    return ObjectTrack(name, [create_reader(*item) for item in enumerate(sides)], is_ordered)


class ColorTracker:
    """Segments the sides' colors, and loses the object on the frames in `lost_indices`."""

    def __init__(self, log, lost_indices, obverse, reverse):
        self.log, self.lost_indices = log, lost_indices
        log.prompts.append([x.image[x.mask][0].tolist() for x in (obverse, *reverse)])

    def set_initial_box(self, box):
        self.log.boxes.append(box)

    def step(self, frame):
        colors = np.array([(128, 128, 128), *SIDE_COLORS.values(), (64, 64, 64), (0, 0, 0)])
        labels = np.square(frame[..., None, :] - colors).sum(-1).argmin(-1)
        self.log.frame_count += 1
        is_lost = self.log.frame_count - 1 in self.lost_indices
        return SimpleNamespace(mask=labels * (labels < 3) * (not is_lost))


@pytest.fixture
def validate_tracks(monkeypatch):
    def validate(training_tracks, held_out_tracks, lost_indices=()):
        log = SimpleNamespace(prompts=[], boxes=[], frame_count=0)
        monkeypatch.setattr(tracking_validation, "build_graph", lambda *_: None)
        monkeypatch.setattr(tracking_validation, "TrackingSession", lambda *_, graph: log)
        monkeypatch.setattr(
            tracking_validation, "Tracker", lambda log, *x: ColorTracker(log, lost_indices, *x)
        )
        splits = [(training_tracks, held_out_tracks)]
        return tracking_validation.create_tracking_validator(None, splits)(), log

    return validate


def test_a_held_out_video_is_tracked_from_its_first_frame(validate_tracks):
    metrics, log = validate_tracks([], [create_track([1] * 5, is_ordered=True)], lost_indices=[3])
    assert metrics == {"score": 0.75}
    assert (log.frame_count, log.boxes) == (4, [])


def test_held_out_images_are_tracked_with_a_training_prompt_of_each_side(validate_tracks):
    metrics, log = validate_tracks([create_track([2, 0, 1])], [create_track([2, 2])], range(3))
    assert log.prompts == [list(map(list, SIDE_COLORS.values()))]
    assert metrics == {"score": pytest.approx(0.5, abs=0.03), "side accuracy": 0.5}
    assert (log.frame_count, len(log.boxes)) == (6, 2)


def test_there_is_no_validation_without_a_held_out_object():
    for held_out_tracks in ([], [create_track([0], "other")]):
        splits = [([create_track([1, 1])], held_out_tracks)]
        assert tracking_validation.create_tracking_validator(None, splits) is None


@pytest.mark.parametrize("is_labeled", [True, False])
def test_side_labels_are_the_targets_of_the_side_descriptor(is_labeled):
    tracks = sources.convert_tracks([create_track([1, 2], is_labeled=is_labeled)])
    sampler, signs = SequenceSampler(sources.SourceSampler([tracks], 2), 64, 2), []
    for seed in range(8):
        example = sampler(np.random.default_rng(seed))
        red, _, blue = example["images"][0, ::2, ::2][example["prompt_masks"][0, ..., 0] > 200].T
        signs.append(np.sign(red.mean() - blue.mean()))
        assert example["tilt_cosines"][0] == (signs[-1] if is_labeled else 1)
    assert set(signs) == {-1, 1}


@pytest.mark.parametrize(("is_labeled", "expected_range"), [(True, (6, 18)), (False, (0, 3))])
def test_side_labels_make_half_of_the_episodes_show_both_sides(is_labeled, expected_range):
    sampler = EpisodeSampler(32, [[create_track([1] * 39 + [2], is_labeled=is_labeled)]])
    two_sided_count = 0
    for seed in range(24):
        centers = sampler(np.random.default_rng(seed))["images"][:, 16, 16]
        two_sided_count += len(set(centers[:, 0] > centers[:, 2])) == 2
    assert expected_range[0] <= two_sided_count <= expected_range[1]
