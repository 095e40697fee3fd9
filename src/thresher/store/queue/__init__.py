"""The frontier's tables: a run's jobs, their hosts, and the state that its workers share."""
