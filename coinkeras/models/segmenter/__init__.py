"""The segmenters of the coin tracker."""
