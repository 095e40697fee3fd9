"""A run's segments, from the worker that appends to one until it is closed or uploaded."""
