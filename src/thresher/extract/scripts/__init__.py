"""Read the data in a page's scripts, without running them. `reader` is the way in."""
