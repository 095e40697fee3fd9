"""The scheduler. `deciding` turns schedules into requests, and `doing` turns those into runs."""
