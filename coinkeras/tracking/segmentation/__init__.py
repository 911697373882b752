"""The mask of the object, and the adaptation of the segmenters to the prompts."""
