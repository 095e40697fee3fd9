"""Schedules, and the runs that are asked for."""
