"""Segmentation datasets for the training tests."""

from PIL import Image

from tests.media import draw_disc_labels, render_labels


def write_segmentation_dataset(root, image_count):
    """Write images/ and masks/ of a moving disc, and return `root`."""
    for index in range(image_count):
        labels = draw_disc_labels(5 * index)
        for name, pixels in (("images", render_labels(labels)), ("masks", labels)):
            (root / name).mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(root / name / f"{index:02}.png")
    return root
