"""Readers of video, images, masks and datasets."""
