"""Read the pages that only list others: sitemaps, feeds and robots.txt. `entries` is the way in."""
