"""Kinds and sites that were written from the manual alone, after thresher was tuned on others."""
