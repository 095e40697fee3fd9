"""Decide what a page is before it is read: a 200 may be a refusal, an error or a soft 404."""
