"""Who gets in, and what every request and answer goes through."""
