"""The database, as plain functions that take a connection: SQLite or PostgreSQL alike."""
