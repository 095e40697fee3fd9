"""Who runs what, and when: tasks, the scheduler, the worker processes and a run's lifecycle."""
