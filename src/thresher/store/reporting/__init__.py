"""Queries behind the lists, reports, metrics and search. No worker uses them."""
