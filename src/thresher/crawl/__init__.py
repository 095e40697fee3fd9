"""The crawl: which pages to ask for, and the worker loop that fetches, reads and commits them."""
