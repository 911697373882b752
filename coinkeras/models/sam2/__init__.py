"""SAM 2.1-tiny (Ravi et al., 2024) for images and videos, inference only."""
