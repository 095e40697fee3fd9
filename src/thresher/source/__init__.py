"""YAML in, a validated Source out."""
