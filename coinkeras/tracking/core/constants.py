"""Sizes and codes that several stages share."""

OBVERSE_INDEX, REVERSE_INDEX = 0, 1
"""The values of every `side_index`, and the order of every per-side array."""

POSE_CROP_SIZE = 112
"""Edge length in pixels of the crop in which pose and side are measured."""
TEMPLATE_SIZE = 48
"""Edge length in cells of a side template."""
OUTLINE_SIZE = 3 * TEMPLATE_SIZE
"""Edge length in cells of a side template's signed distance map."""

REGION_SCALE = 1.7
"""Edge length of a search region, in object lengths."""
MIN_REGION_SIZE = 32.0
"""Minimum edge length of a search region, in frame pixels."""
UNKNOWN_SIZE = 1e6
"""Stands for a size or scale that has not been measured."""

SUPPRESSED_LOGIT = -0.5
"""Logit of a rejected component. It stays background unless the shape prior covers it."""
