"""Data augmentation and synthetic training data, in NumPy and OpenCV.

`color`, `compositing` and `spline` are the shared image operations, and `rendering` builds on them.
`sample_augmenter` (the thesis's augmentation) and `copy_paste` (detection scenes) build on both.
"""
