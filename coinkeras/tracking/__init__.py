"""The coin tracker: localization, segmentation, pose estimation and side classification."""
