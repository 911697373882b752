"""Target Driven Instance Detection (TDID): the published model, and a fast variant.

Boxes are float32 corners (x0, y0, x1, y1) in pixels. Layer names, the keys of model inputs and
outputs, registered class names and config keys are stored in checkpoints and `.keras` files.
"""
