"""The zoo keeps the release's detector weights, on which its saved targets depend."""

import coinkeras
from coinkeras.zoo.migrations import compute_format_1_checksum
from coinkeras.zoo.weights import get_named_layers, is_pretrained


def test_the_thesis_detector_has_the_weights_of_the_release(expected):
    """The saved targets of `fast` and `accurate` cover the other detector checkpoints."""
    model = coinkeras.zoo.load("tdid_vgg16")
    for layer in filter(is_pretrained, get_named_layers(model).values()):
        layer.trainable = False  # The recorded checksum excludes the backbone.
    assert compute_format_1_checksum(model) == expected["checksums"]["tdid_vgg16"]
