"""End-to-end SavedModels for stock TF Serving, from image bytes to results."""
