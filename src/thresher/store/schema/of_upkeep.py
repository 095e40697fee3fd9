"""Quality reports, snapshots and roll-ups."""
