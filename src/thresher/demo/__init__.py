"""A small fictional site, and the sources that collect it."""
