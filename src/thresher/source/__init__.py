"""Turns a YAML file into a checked Source. `load` is the way in, and `spec` is the format."""
