"""Pure functions of stock TensorFlow ops."""
