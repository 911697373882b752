"""Types and constants that the stages share."""
