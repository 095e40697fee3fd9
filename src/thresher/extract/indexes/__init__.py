"""Sitemaps, feeds and robots.txt, which list other pages. `reader` is the way in."""
