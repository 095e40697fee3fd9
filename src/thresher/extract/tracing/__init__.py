"""Read a row again to learn how each of its values was found. A crawl's workers never do this."""
