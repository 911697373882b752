"""A session on rendered clips of identical coins, whose true masks are the oracle."""

import numpy as np
import pytest

from coinkeras import Annotation, InputError, TrackingSession
from coinkeras.augmentation.rendering.demo_clip import draw_demo_coin
from coinkeras.augmentation.rendering.pose import Pose
from coinkeras.augmentation.rendering.renderer import Lighting, draw_object
from coinkeras.tracking import session as session_module
from tests.planar_scenes import BACKGROUND, compute_iou

COIN = draw_demo_coin()
NAMES = ("lower", "upper")


def render_coins(lower_x, upper_x):
    """Return the frame and each coin's visible mask by name. None omits a coin."""
    frame, labels = BACKGROUND, np.zeros(BACKGROUND.shape[:2], np.uint8)
    for label, x in enumerate((lower_x, upper_x), 1):
        if x is not None:
            pose = Pose(x, 150, 0.4, 100 * label + x / 4, 10, 20, 800)
            frame, alpha = draw_object(frame, COIN, pose, pose, Lighting())
            labels[alpha > 127] = label
    return frame, {name: labels == label for label, name in enumerate(NAMES, 1)}


FIRST_FRAME, FIRST_MASKS = render_coins(190, 290)


@pytest.fixture(scope="module")
def prompted_session():
    session = TrackingSession.from_preset()
    for name in NAMES:
        result = session.add_prompt(name, FIRST_FRAME, mask=FIRST_MASKS[name])
        np.testing.assert_array_equal(result.mask, FIRST_MASKS[name])
    return session


@pytest.fixture
def session(prompted_session):
    """A session after the first frame. It shares the enrolled models, which are immutable."""
    return prompted_session.copy()


def test_identical_coins_keep_their_names_when_one_passes_over_the_other(session):
    for offset in range(6, 102, 6):
        frame, masks = render_coins(190 + offset, 290 - offset)
        results = session.step(frame)
        assert not (results["lower"].mask & results["upper"].mask).any()
        assert compute_iou(results["upper"].mask, masks["upper"]) > 0.85, offset
    assert compute_iou(results["lower"].mask, masks["lower"]) > 0.9
    center = results["upper"].homography @ [0.5, 0.5, 1]
    np.testing.assert_allclose(center[:2] / center[2], (194.5, 150.5), atol=2)


def test_a_correction_takes_a_coin_from_another_name_which_then_finds_the_free_one(session):
    frame, masks = render_coins(186, 294)
    session.step(frame)
    assert session.add_prompt("lower", frame, mask=masks["upper"]).confidence == 1
    for offset in range(1, 9):
        frame, masks = render_coins(186 - offset, 294 + offset)
        results = session.step(frame)
        assert compute_iou(results["lower"].mask, masks["upper"]) > 0.9
    assert compute_iou(results["upper"].mask, masks["lower"]) > 0.9


def test_absent_makes_an_identical_coin_a_distractor_until_the_object_returns(session):
    session.remove_object("upper")
    frame, _ = render_coins(None, 200)
    assert session.step(frame)["lower"].visible
    assert not session.add_prompt("lower", frame, absent=True).visible
    for offset in range(0, 12, 3):
        (result,) = session.step(render_coins(None, 200 + offset)[0]).values()
        assert (result.visible, result.side, result.corners) == (False, None, None)
    for offset in range(8):
        frame, masks = render_coins(360 + offset, 212 + offset)
        result = session.step(frame)["lower"]
    assert compute_iou(result.mask, masks["lower"]) > 0.9


def test_a_restored_state_repeats_its_results_and_other_objects_stay(session):
    states = {name: session.get_state(name) for name in NAMES}
    frame, _ = render_coins(194, 286)
    (first,) = session.step(frame, ["upper"]).values()
    assert session.get_state("lower").track is states["lower"].track
    session.set_state("upper", states["upper"])
    np.testing.assert_array_equal(session.step(frame, ["upper"])["upper"].mask, first.mask)
    occupied = np.indices(first.mask.shape)[1] > 300
    mask = session.step(frame, ["upper"], occupied)["upper"].mask
    assert mask.any() and not mask[occupied].any()


def test_prompted_corners_and_a_later_reverse_are_reported(session):
    corners = [[150, 110], [230, 112], [228, 190], [152, 188]]
    result = session.add_prompt("lower", FIRST_FRAME, corners=corners, side="reverse")
    assert result.side == "reverse"
    np.testing.assert_allclose(result.corners, corners, atol=1)


def test_invalid_calls_change_nothing(session, monkeypatch):
    monkeypatch.setattr(session_module, "MAX_OBJECTS", 2)
    mask = FIRST_MASKS["lower"]
    for name, arguments, message in [
        ("third", {"mask": mask}, "limit of 2 objects"),
        ("third", {"mask": mask, "side": "reverse"}, "obverse of 'third' has no prompt"),
        ("third", {"absent": True}, "has no prompt"),
        ("lower", {"mask": mask, "side": "heads"}, "side='heads' is unknown"),
        ("lower", {"mask": mask, "absent": True}, "An absent prompt has a mask"),
        ("lower", {}, "no mask, box, points or corners"),
    ]:
        with pytest.raises(InputError, match=message):
            session.add_prompt(name, FIRST_FRAME, **arguments)
    with pytest.raises(InputError, match="no object 'third'"):
        session.step(FIRST_FRAME, ["third"])
    with pytest.raises(InputError, match="has no prompt"):
        session.add_annotations("third", Annotation(FIRST_FRAME, absent=True))
    assert session.names == NAMES
