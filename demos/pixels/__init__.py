"""A marine who plays defend_the_center from the screen alone."""
