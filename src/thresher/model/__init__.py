"""Frozen values, errors and URL identity: the words that every stage shares."""
