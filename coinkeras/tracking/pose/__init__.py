"""The homography and tilt of the object, and the shape prior that follows from them."""
