"""Infer from the markup around an element whether it is visible, and what it means."""
