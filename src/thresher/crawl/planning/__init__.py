"""Which pages a run asks for: from links, from paging, and by when they are due."""
