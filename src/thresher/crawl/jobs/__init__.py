"""Take one job to its result: fetch its page at some level or from the archive, and read it."""
