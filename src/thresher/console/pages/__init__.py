"""The HTML pages, which show what the endpoints return: each module has a `router`."""
