"""One job to its result: fetch its page at some level, or take it from the archive, and read it."""
