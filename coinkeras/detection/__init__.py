"""Instance detection: locating targets in scenes, given a few views of each."""
