"""How a run begins and ends, and what is decided of it afterwards."""
