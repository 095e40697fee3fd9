"""The text index: one SQLite file in the home, which can always be made again from the archive."""
