"""The workers that share a database, and the runs that they share."""
