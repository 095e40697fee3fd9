"""Backups of the database and the archive, in one format for every back end."""
