"""Work that is asked for, by a timetable or by a person, and the schedulers that start it."""
