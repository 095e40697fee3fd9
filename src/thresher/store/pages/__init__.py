"""What runs learn of pages, before any of it is published: captures, parts and dead letters."""
