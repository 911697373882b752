"""Where to search for the object, and whether it is present there."""
