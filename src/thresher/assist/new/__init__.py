"""Draft a source from one page, and from examples of its values if there are any."""
