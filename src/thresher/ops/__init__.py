"""Looking after sources once they run."""
