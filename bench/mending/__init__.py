"""A seeded benchmark of `thresher repair` and `thresher new`."""
