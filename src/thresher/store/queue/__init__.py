"""A run's jobs, the hosts that they wait on, and what one holder of a host leaves to the next."""
