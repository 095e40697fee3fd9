"""Frozen values, errors and small helpers that every stage shares."""
