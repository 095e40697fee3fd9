"""Full-text search: an SQLite FTS5 index in the home, which can be rebuilt from the archive."""
