"""Once a run's frontier is empty: what it covered, what it must look at again, and its gaps."""
