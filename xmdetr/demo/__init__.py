"""A drawn world, small enough to learn in minutes."""
