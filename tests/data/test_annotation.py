import numpy as np
import pytest

from coinkeras.data.annotation import binarize_mask
from coinkeras.errors import InputError
from tests.media import draw_disc_labels

DISC = draw_disc_labels(0) > 0


@pytest.mark.parametrize(
    ("background", "foreground", "dtype"),
    [
        (0.02, 0.98, "f4"),
        (0.49, 0.5, "f8"),
        (0, 2, "f4"),
        (0, 255, "f4"),
        (5, 250, "u1"),
        (0, 7, "i8"),
    ],
)
def test_labels_and_probabilities_give_the_same_mask(background, foreground, dtype):
    assert (binarize_mask(np.where(DISC, foreground, background).astype(dtype), "") == DISC).all()


@pytest.mark.parametrize("background", [-4.0, np.nan])
def test_logits_and_missing_values_are_rejected(background):
    with pytest.raises(InputError, match="The mask has values from"):
        binarize_mask(np.where(DISC, 1.0, background), "The mask")
