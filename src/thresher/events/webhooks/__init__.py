"""Events sent to a URL: in order, signed, and until they are taken."""
