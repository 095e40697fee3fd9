"""The outbox's consumers."""
