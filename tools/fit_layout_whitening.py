"""Fit coinkeras/models/layout_whitening.safetensors to the images of a dataset.

python tools/fit_layout_whitening.py coco
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
import tensorflow as tf

from coinkeras import zoo
from coinkeras.common.storage.tensor_file import write_tensors
from coinkeras.data.datasets.asset_pool import read_asset_pool
from coinkeras.detection.presets import PRESETS
from coinkeras.jobs.recipes.tdid_whitening import compute_whitening
from coinkeras.models.tdid import layout
from coinkeras.models.tdid.fast import FastTdidParts
from coinkeras.models.tdid.layout_whitening import WHITENING_PATH

_IMAGE_SIZE, _IMAGE_COUNT = (320, 320), 80


def main(root: Path) -> None:
    """Fit the whitening to the `fast` preset's features, and replace the shipped file."""
    assets, parts = read_asset_pool([root]), FastTdidParts(zoo.load(PRESETS["fast"].checkpoint))
    rng, rows = np.random.default_rng(0), []
    for _ in range(_IMAGE_COUNT):
        image = tf.cast(cv2.resize(assets.sample_image(rng).image, _IMAGE_SIZE), tf.float32)
        features = layout.stack_features(parts.embed_images(image[None])).numpy()
        rows.append(features[0, 1:-1, 1:-1].reshape(-1, features.shape[-1]))
    kernel, bias = compute_whitening(np.concatenate(rows), layout.CHANNEL_COUNT)
    write_tensors(
        WHITENING_PATH, {"kernel": kernel.astype("float32"), "bias": bias.astype("float32")}, {}
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("root", type=Path, help="a dataset with masks or boxes")
    main(**vars(parser.parse_args()))
