"""The tables by which nodes share work: tasks, schedules, nodes, assignments and shared runs."""
