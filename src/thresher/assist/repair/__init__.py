"""Mend a source's selectors after a redesign, from its last good pages and its new ones."""
