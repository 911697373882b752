"""Computes reference outputs with tensorflow-addons, in the TensorFlow 2.15 environment.

Usage: addons_oracle.py INPUTS.npz OUTPUTS.npz
"""

import sys

import numpy as np
import tensorflow_addons as tfa

inputs = np.load(sys.argv[1])
spline = tfa.image.interpolate_spline(
    inputs["points"][None], inputs["values"][None], inputs["queries"][None], order=2
)
np.savez(sys.argv[2], labels=tfa.image.connected_components(inputs["masks"]), spline=spline[0])
