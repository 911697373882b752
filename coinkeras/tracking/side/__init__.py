"""Which side shows: the appearance, shape and dynamics cues, and their fusion."""
