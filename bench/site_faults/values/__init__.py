"""Faults and ordinary changes in the values that a site shows."""
