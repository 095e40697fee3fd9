"""Read the pages that only list others: sitemaps, feeds and robots.txt. `reader` is the way in."""
