"""Staged parts in, a clean table out: assemble, compare, publish, export."""
