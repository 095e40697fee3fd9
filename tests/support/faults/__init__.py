"""Run commands with a fault at one of their writes, which `shim.c` sees and spoils."""
