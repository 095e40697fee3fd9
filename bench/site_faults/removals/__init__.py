"""Faults and ordinary changes in which rows a site lists."""
