"""Who may use the console, and what belongs to each of them."""
